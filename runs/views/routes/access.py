from django.urls import path

from runs.views import access, notifications, public, queue

urlpatterns = [
    path("healthz", public.healthz),
    path("pair/<str:token>", public.pair, name="pair"),
    path("static/<path:name>", public.static, name="static"),
    path("settings", queue.settings, name="settings"),
    path("settings/key", access.key, name="key"),
    path("settings/devices", access.devices, name="devices"),
    path("settings/devices/<int:pk>/revoke", access.revoke, name="device-revoke"),
    path("settings/notifications", notifications.page, name="notifications"),
    path("settings/notifications/results", notifications.results, name="notifications-results"),
    path("settings/notifications/test", notifications.test, name="notifications-test"),
    path("settings/notifications/<int:pk>/remove", notifications.remove, name="channel-remove"),
    path("welcome/dismiss", access.dismiss_welcome, name="welcome-dismiss"),
]
