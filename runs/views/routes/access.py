from django.urls import path

from runs.views import public, queue

urlpatterns = [
    path("healthz", public.healthz),
    path("pair/<str:token>", public.pair, name="pair"),
    path("static/<path:name>", public.static, name="static"),
    path("settings", queue.settings, name="settings"),
]
