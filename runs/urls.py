"""The dashboard's routes."""

from django.urls import path

from .views import (
    access,
    diff,
    drafts,
    errors,
    home,
    notifications,
    overviews,
    projects,
    public,
    queue,
    review,
    run,
    run_list,
    specs,
    trials,
    understanding,
    verdict,
)

urlpatterns = [
    # The home page, specs and projects
    path("", home.page, name="runs"),
    path("stream", home.stream, name="runs-stream"),
    path("runs", run_list.page, name="all-runs"),
    path("insights", overviews.costs, name="insights"),
    path("evaluations", overviews.evaluations, name="evaluations"),
    path("workers", overviews.workers, name="workers"),
    path("drafts", drafts.ask, name="draft-new"),
    path("drafts/<int:pk>", drafts.show, name="draft"),
    path("queue/pause", queue.pause, name="queue-pause"),
    path("specs", specs.index, name="specs"),
    path("specs/new", specs.edit, name="spec-new"),
    path("specs/<int:pk>", specs.edit, name="spec"),
    path("projects", projects.index, name="projects"),
    path("projects/<int:pk>", projects.edit, name="project"),
    path("projects/<int:pk>/secrets", projects.set_secret, name="project-secrets"),
    path("projects/<int:pk>/mcp", projects.set_server, name="project-mcp"),
    path("projects/<int:pk>/trial", trials.trial, name="project-trial"),
    path("projects/<int:pk>/verify", projects.verify, name="project-verify"),
    path("projects/<int:pk>/remove", projects.remove, name="project-remove"),
    # One run
    path("allowlist", specs.allowed, name="allowlist"),
    path("runs/<int:pk>", run.page, name="run"),
    path("runs/<int:pk>/stream", run.stream, name="run-stream"),
    path("runs/<int:pk>/events", run.earlier, name="run-events"),
    path("runs/<int:pk>/events/<int:seq>", run.event, name="run-event"),
    path("runs/<int:pk>/search", run.matches, name="run-search"),
    path("runs/<int:pk>/nearby", run.nearby, name="run-nearby"),
    path("runs/<int:pk>/chart", run.plot, name="run-chart"),
    path("runs/<int:pk>/reply", run.reply, name="run-reply"),
    path("runs/<int:pk>/cancel", run.cancel, name="run-cancel"),
    path("runs/<int:pk>/approve", verdict.approve, name="run-approve"),
    path("runs/<int:pk>/followups/<int:index>", verdict.follow_up, name="run-follow-up"),
    path("runs/<int:pk>/known-failures", verdict.mark_known, name="run-known-failures"),
    path("runs/<int:pk>/queue/<slug:step>", queue.steer, name="run-steer"),
    path("runs/<int:pk>/understanding", understanding.correct, name="run-correct"),
    path("runs/<int:pk>/again", queue.again, name="run-again"),
    path("runs/<int:pk>/checkpoints", queue.checkpoint_rows, name="run-checkpoints"),
    path("runs/<int:pk>/report.md", verdict.markdown, name="run-markdown"),
    # Reviewing a run's work
    path("runs/<int:pk>/diff", diff.page, name="diff"),
    path("runs/<int:pk>/diff/<slug:commit>/<int:index>", diff.file, name="diff-file"),
    path("runs/<int:pk>/comments", review.comment, name="comment"),
    path("runs/<int:pk>/comments/send", review.send, name="comments-send"),
    path("runs/<int:pk>/decision", review.decision, name="decision"),
    path("runs/<int:pk>/decision/<slug:step>", review.decide, name="decide"),
    # Signing in, and the settings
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

handler400 = errors.bad_request
handler404 = errors.not_found
handler500 = errors.broken
