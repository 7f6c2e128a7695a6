"""The home page: what is open, then what has ended."""

from typing import Any

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils import timezone
from django.views.decorators.http import require_GET, require_safe

from runs import purse
from runs.models import OPEN, Preferences, Project, Run

from . import live

PAGE = 30
MAX_OPEN = 100


def listing(before: int = 0) -> dict[str, Any]:
    runs = Run.objects.select_related("project").defer("frozen")
    ended = runs.exclude(status__in=OPEN).order_by("-pk")
    found = list((ended.filter(pk__lt=before) if before else ended)[: PAGE + 1])
    context: dict[str, Any] = {"ended": found[:PAGE], "older": found[PAGE - 1].pk if len(found) > PAGE else 0}
    if before:
        return context | {"before": before}
    still_open = runs.filter(status__in=OPEN).select_related("preflight").defer("preflight__baselined")
    still_open = still_open.order_by("-status", "position", "pk")  # waiting, running, queued, paused
    preferences = Preferences.load()
    context |= {"preferences": preferences, "spent": preferences.night_usd and purse.spent(preferences, timezone.now())}
    counts = {"open_count": still_open.count(), "has_projects": Project.objects.exists()}
    return context | counts | {"open": list(still_open[:MAX_OPEN])}


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    return render(request, "runs/index.html", listing(live.number(request.GET.get("before", ""))))


@require_GET
def stream(request: HttpRequest) -> StreamingHttpResponse:
    return live.respond(request, news)


def news(run: int | None, after: int) -> live.Update:
    return live.Update((render_to_string("runs/list.html", listing()),))
