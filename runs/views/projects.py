"""The pages that add and remove a project, edit its defaults, secrets and MCP servers, and verify a branch."""

import shutil
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from agentdesk.harness.errors import UserError
from runs import actions
from runs.actions.projects import remove_project
from runs.execution import trials
from runs.models import Project
from runs.projects import mcp, provider, secrets

from .forms import BAD_INPUT, VERBATIM, ProjectForm, SourceForm, Text


class SecretForm(forms.Form):
    """It is only ever shown empty, so that no value comes back in a page."""

    variable = forms.CharField(widget=forms.TextInput(VERBATIM | {"placeholder": "STRIPE_KEY"}))
    value = Text(VERBATIM | {"rows": 2})


class ServerForm(forms.Form):
    """It is only ever shown empty, since what was refused may hold a secret."""

    server = forms.CharField(label="Server name", widget=forms.TextInput(VERBATIM | {"placeholder": "docs"}))
    target = forms.CharField(label="Command or URL", widget=forms.TextInput(VERBATIM))
    headers = forms.CharField(
        required=False,
        widget=forms.TextInput(VERBATIM | {"placeholder": "Authorization=DOCS_TOKEN"}),
        help_text="For a URL: each header, and the name of the secret that holds its whole value.",
    )


class VerifyForm(forms.Form):
    branch = forms.CharField(label="Branch or commit", widget=forms.TextInput(VERBATIM))
    base = forms.CharField(
        required=False, widget=forms.TextInput(VERBATIM), help_text="If it is not meant for the project's base branch."
    )
    task = Text({"rows": 2}, required=False, help_text="What it should do. If empty, its commit messages say.")
    no_review = forms.BooleanField(required=False, label="Skip the review, so that it costs nothing")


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
    except UserError:
        shutil.rmtree(project.folder, ignore_errors=True)
        project.delete()
        raise
    trials.request(project)
    return redirect("project-trial", project.pk)


def edit(request: HttpRequest, pk: int) -> HttpResponse:
    project = get_object_or_404(Project, pk=pk)
    form = ProjectForm(request.POST if request.method == "POST" else None, initial=ProjectForm.values(project))
    if form.is_valid():
        with form.catching("notes"):
            form.save(project)
    if not form.is_valid():
        return show(request, project, form)
    return redirect(reverse("project", args=[pk], query={"saved": 1}))


@require_POST
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    project = get_object_or_404(Project, pk=pk)
    try:
        remove_project(project)
    except UserError as problem:
        return refuse(request, project, problem=problem)
    return redirect("projects")


@require_POST
def set_secret(request: HttpRequest, pk: int) -> HttpResponse:
    project, form = get_object_or_404(Project, pk=pk), SecretForm(request.POST)
    try:
        if "remove" in request.POST:
            secrets.forget(project, request.POST["remove"])
        elif form.is_valid():
            secrets.keep(project, form.cleaned_data["variable"], form.cleaned_data["value"])
        else:
            raise UserError("A secret needs a name and a value.")
    except UserError as problem:
        return refuse(request, project, secret_problem=problem)
    return redirect(reverse("project", args=[pk], fragment="secrets"))


@require_POST
def set_server(request: HttpRequest, pk: int) -> HttpResponse:
    project, form = get_object_or_404(Project, pk=pk), ServerForm(request.POST)
    try:
        if "remove" in request.POST:
            mcp.remove(project, request.POST["remove"])
        elif form.is_valid():
            given = form.cleaned_data
            mcp.add(project, given["server"], given["target"], given["headers"].replace(",", " ").split())
        else:
            raise UserError("A server needs a name, and a command or a URL.")
    except UserError as problem:
        return refuse(request, project, server_problem=problem)
    return redirect(reverse("project", args=[pk], fragment="mcp"))


@require_POST
def verify(request: HttpRequest, pk: int) -> HttpResponse:
    project, form = get_object_or_404(Project, pk=pk), VerifyForm(request.POST)
    try:
        if not form.is_valid():
            raise UserError("Name the branch or the commit to verify, in plain text.")
        given = form.cleaned_data
        if review := not given["no_review"]:
            provider.require_key()
        run = actions.create_verification(project, given["branch"], given["task"], given["base"], review)
    except UserError as problem:
        return refuse(request, project, verify_problem=problem, verify_form=form)
    return redirect("run", actions.queue(run).pk)


def refuse(request: HttpRequest, project: Project, **more: Any) -> HttpResponse:
    page = show(request, project, ProjectForm(initial=ProjectForm.values(project)), **more)
    page.status_code = BAD_INPUT
    return page


def show(request: HttpRequest, project: Project, form: ProjectForm, **more: Any) -> HttpResponse:
    try:
        more["secret_names"] = secrets.names(project)
    except UserError as problem:
        more["secret_problem"] = problem
    more.setdefault("verify_form", VerifyForm())
    more |= {"secret_form": SecretForm(), "server_form": ServerForm(), "servers": mcp.described(project).items()}
    return render(request, "projects/project.html", {"project": project, "form": form, **more}, status=form.status)
