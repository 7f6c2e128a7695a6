from django.urls import path

from runs.views import drafts, evaluations, home, insights, projects, queue, run_list, specs, workers

urlpatterns = [
    path("", home.page, name="runs"),
    path("stream", home.stream, name="runs-stream"),
    path("runs", run_list.page, name="all-runs"),
    path("insights", insights.page, name="insights"),
    path("evaluations", evaluations.page, name="evaluations"),
    path("workers", workers.page, name="workers"),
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
    path("projects/<int:pk>/proposal", projects.proposal, name="project-proposal"),
]
