from django.urls import path
from django.views.generic import TemplateView

from runs.views import public

urlpatterns = [
    path("healthz", public.healthz),
    path("pair/<str:token>", public.pair, name="pair"),
    path("static/<path:name>", public.static, name="static"),
    path("", TemplateView.as_view(template_name="notice.html"), name="runs"),
]
