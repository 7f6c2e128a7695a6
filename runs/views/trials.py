"""The page that shows a project's trial as it goes, and lets the user accept its result."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from runs.execution import trials
from runs.models import Project, Trial


def trial(request: HttpRequest, pk: int) -> HttpResponse:
    project = get_object_or_404(Project, pk=pk)
    if request.method == "POST":
        return act(request, project)
    if not (current := Trial.objects.filter(project=project).first()):
        page = redirect("project", pk)
        return HttpResponse(headers={"HX-Redirect": page.url}) if "part" in request.GET else page
    template = "projects/progress.html" if "part" in request.GET else "projects/trial.html"
    return render(request, template, {"project": project, "trial": current})


def act(request: HttpRequest, project: Project) -> HttpResponse:
    """A button names the trial that its page showed, so that no one accepts commands that they have not seen."""
    if "trial" not in request.POST:
        trials.request(project)
    elif (shown := Trial.objects.filter(project=project).first()) and str(shown.pk) == request.POST["trial"]:
        if "stop" in request.POST:
            shown.delete()
        elif shown.result.checks:
            trials.accept(shown)
            if shown.result.works:
                return redirect(reverse("spec-new", query={"project": project.pk}))
            return redirect("project", project.pk)
    return redirect("project-trial", project.pk)
