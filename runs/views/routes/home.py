from django.urls import path

from runs.views import projects, queue, run_list, specs

urlpatterns = [
    path("", run_list.page, name="runs"),
    path("stream", run_list.stream, name="runs-stream"),
    path("queue/pause", queue.pause, name="queue-pause"),
    path("specs", specs.index, name="specs"),
    path("specs/new", specs.edit, name="spec-new"),
    path("specs/<int:pk>", specs.edit, name="spec"),
    path("projects", projects.index, name="projects"),
    path("projects/<int:pk>", projects.edit, name="project"),
    path("projects/<int:pk>/proposal", projects.proposal, name="project-proposal"),
]
