from django.urls import path

from runs.views import queue, run, specs, verdict

urlpatterns = [
    path("allowlist", specs.allowed, name="allowlist"),
    path("runs/<int:pk>", run.page, name="run"),
    path("runs/<int:pk>/stream", run.stream, name="run-stream"),
    path("runs/<int:pk>/events", run.earlier, name="run-events"),
    path("runs/<int:pk>/events/<int:seq>", run.event, name="run-event"),
    path("runs/<int:pk>/search", run.matches, name="run-search"),
    path("runs/<int:pk>/chart", run.plot, name="run-chart"),
    path("runs/<int:pk>/reply", run.reply, name="run-reply"),
    path("runs/<int:pk>/cancel", run.cancel, name="run-cancel"),
    path("runs/<int:pk>/approve", verdict.approve, name="run-approve"),
    path("runs/<int:pk>/followups/<int:index>", verdict.follow_up, name="run-follow-up"),
    path("runs/<int:pk>/known-failures", verdict.mark_known, name="run-known-failures"),
    path("runs/<int:pk>/queue/<slug:step>", queue.steer, name="run-steer"),
    path("runs/<int:pk>/again", queue.again, name="run-again"),
    path("runs/<int:pk>/checkpoints", queue.checkpoint_rows, name="run-checkpoints"),
    path("runs/<int:pk>/report.md", verdict.markdown, name="run-markdown"),
]
