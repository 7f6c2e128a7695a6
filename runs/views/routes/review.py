from django.urls import path

from runs.views import diff

urlpatterns = [
    path("runs/<int:pk>/diff", diff.page, name="diff"),
    path("runs/<int:pk>/diff/<slug:commit>/<int:index>", diff.file, name="diff-file"),
]
