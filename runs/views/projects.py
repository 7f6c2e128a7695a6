"""Adding a repo, and its defaults."""

import shutil
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_safe

from agentdesk.harness.errors import Problem
from agentdesk.harness.workspace import propose
from runs import actions
from runs.models import Project

from .forms import ProjectForm, SourceForm


def index(request: HttpRequest) -> HttpResponse:
    form = SourceForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with form.catching("source"):
            return add(form.cleaned_data["source"])
    return render(request, "projects/index.html", {"projects": Project.objects.all(), "form": form}, status=form.status)


def add(source: str) -> HttpResponse:
    started = timezone.now()
    project = actions.find_project(source)
    if project.created < started:
        return redirect("project", project.pk)
    try:
        project.store.check_base()
    except Problem:
        shutil.rmtree(project.folder, ignore_errors=True)
        project.delete()
        raise
    return redirect("project-proposal", project.pk)


@require_safe
def proposal(request: HttpRequest, pk: int) -> HttpResponse:
    """Saves nothing: commands that were guessed from a repo run only once the user has accepted them."""
    project = get_object_or_404(Project, pk=pk)
    values = ProjectForm.values(project)
    try:
        found = propose(project.store, project.store.fetch(project.options.get("base", "")).commit)
    except Problem as problem:
        return show(request, project, ProjectForm(initial=values), problem=problem)
    proposed = {"setup": found.setup or values["setup"], "checks": "\n".join(found.checks) or values["checks"]}
    return show(request, project, ProjectForm(initial=values | proposed), proposal=found)


def edit(request: HttpRequest, pk: int) -> HttpResponse:
    project = get_object_or_404(Project, pk=pk)
    form = ProjectForm(request.POST if request.method == "POST" else None, initial=ProjectForm.values(project))
    if form.is_valid():
        with form.catching("notes"):
            form.save(project)
    if not form.is_valid():
        return show(request, project, form)
    if "accept" in request.POST:
        return redirect(reverse("spec-new", query={"project": pk}))
    return redirect(reverse("project", args=[pk], query={"saved": 1}))


def show(request: HttpRequest, project: Project, form: ProjectForm, **more: Any) -> HttpResponse:
    return render(request, "projects/project.html", {"project": project, "form": form, **more}, status=form.status)
