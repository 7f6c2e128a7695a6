from django.urls import path

from runs.views import diff, errors, projects, public, queue, run, run_list, specs, verdict

urlpatterns = [
    path("healthz", public.healthz),
    path("pair/<str:token>", public.pair, name="pair"),
    path("static/<path:name>", public.static, name="static"),
    path("", run_list.page, name="runs"),
    path("stream", run_list.stream, name="runs-stream"),
    path("runs/<int:pk>", run.page, name="run"),
    path("runs/<int:pk>/stream", run.stream, name="run-stream"),
    path("runs/<int:pk>/events", run.earlier, name="run-events"),
    path("runs/<int:pk>/events/<int:seq>", run.event, name="run-event"),
    path("runs/<int:pk>/reply", run.reply, name="run-reply"),
    path("runs/<int:pk>/cancel", run.cancel, name="run-cancel"),
    path("runs/<int:pk>/approve", verdict.approve, name="run-approve"),
    path("runs/<int:pk>/followups/<int:index>", verdict.follow_up, name="run-follow-up"),
    path("runs/<int:pk>/known-failures", verdict.mark_known, name="run-known-failures"),
    path("runs/<int:pk>/queue/<slug:step>", queue.steer, name="run-steer"),
    path("runs/<int:pk>/again", queue.again, name="run-again"),
    path("runs/<int:pk>/checkpoints", queue.checkpoint_rows, name="run-checkpoints"),
    path("runs/<int:pk>/report.md", verdict.markdown, name="run-markdown"),
    path("runs/<int:pk>/diff", diff.page, name="diff"),
    path("runs/<int:pk>/diff/<slug:commit>/<int:index>", diff.file, name="diff-file"),
    path("queue/pause", queue.pause, name="queue-pause"),
    path("settings", queue.settings, name="settings"),
    path("specs", specs.index, name="specs"),
    path("specs/new", specs.edit, name="spec-new"),
    path("specs/<int:pk>", specs.edit, name="spec"),
    path("projects", projects.index, name="projects"),
    path("projects/<int:pk>", projects.edit, name="project"),
    path("projects/<int:pk>/proposal", projects.proposal, name="project-proposal"),
]

handler400 = errors.bad_request
handler404 = errors.not_found
handler500 = errors.broken
