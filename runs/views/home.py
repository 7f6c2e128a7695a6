"""The home page, and the stream that keeps it up to date."""

from typing import Any

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils import timezone
from django.views.decorators.http import require_GET, require_safe

from runs.models import Preferences, Project, Run
from runs.queue import nightly_budget
from runs.report.home import inbox
from runs.report.plan import plan

from . import live


def context() -> dict[str, Any]:
    now, preferences = timezone.now(), Preferences.load()
    return {
        "inbox": inbox(now),
        "plan": plan(preferences, now),
        "preferences": preferences,
        "spent": preferences.night_usd and nightly_budget.spent(preferences, now),
        "has_projects": Project.objects.exists,
        "has_runs": Run.objects.exists,
    }


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    return render(request, "runs/index.html", context())


@require_GET
def stream(request: HttpRequest) -> StreamingHttpResponse:
    return live.respond(request, news)


def news(run: int | None, after: int) -> live.Update:
    return live.Update((render_to_string("runs/list.html", context()),))
