"""The page that lists every run, and the short list that is shown beside a run."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from runs.models import OPEN, Project, Status, transitions
from runs.report import home

from . import live

PAGE = 30
MAX_COMPACT = 20
MAX_SEARCH = 200
UNDECIDED = "undecided"


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    words, status = request.GET.get("q", "").replace("\0", "").strip()[:MAX_SEARCH], request.GET.get("status", "")
    project, before = (live.number(request.GET.get(name, "")) for name in ("project", "before"))
    runs = transitions.with_decisions(home.rows()).order_by("-pk")
    if words:
        runs = runs.filter(title__icontains=words)
    if project:
        runs = runs.filter(project=project)
    if status == UNDECIDED:
        runs = home.to_review(runs)
    elif status in Status.values:
        runs = runs.filter(status=status)
    found = list((runs.filter(pk__lt=before) if before else runs)[: PAGE + 1])
    context = {
        "runs": found[:PAGE],
        "older": found[PAGE - 1].pk if len(found) > PAGE else 0,
        "before": before,
        "chosen": {"words": words, "project": project, "status": status},
        "projects": Project.objects.only("name"),
        "statuses": [(UNDECIDED, "To review"), *Status.choices],
    }
    return render(request, "home/all.html", context)


@require_safe
def compact(request: HttpRequest) -> HttpResponse:
    groups = (
        ("Open", home.rows().filter(status__in=OPEN).order_by("-status", "position", "pk")[:MAX_COMPACT]),
        ("To review", home.newest(home.to_review(home.rows()))[:MAX_COMPACT]),
    )
    current = live.number(request.GET.get("current", ""))
    return render(request, "runs/compact.html", {"groups": groups, "current": current})
