from django.urls import path

from runs.views import diff, review

urlpatterns = [
    path("runs/<int:pk>/diff", diff.page, name="diff"),
    path("runs/<int:pk>/diff/<slug:commit>/<int:index>", diff.file, name="diff-file"),
    path("runs/<int:pk>/comments", review.comment, name="comment"),
    path("runs/<int:pk>/comments/send", review.send, name="comments-send"),
    path("runs/<int:pk>/decision", review.decision, name="decision"),
    path("runs/<int:pk>/decision/<slug:step>", review.decide, name="decide"),
]
