"""The pages that look across runs: costs and outcomes, evaluations, and workers."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from runs.evaluation.results import attempts_of, total
from runs.models import Host, Preferences, Run, Status
from runs.models.evaluation import Attempt
from runs.queue import heartbeats, hosts
from runs.report.insights import WEEKS, insights


@require_safe
def costs(request: HttpRequest) -> HttpResponse:
    found = insights(timezone.now(), Preferences.load().calendar.zone)
    by = asked if (asked := request.GET.get("by", "")) in found.tables else "week"
    rows = found.tables[by]
    most = max((row.sums["usd"] for row in rows), default=0)
    context = {"insights": found, "by": by, "rows": rows, "most": most, "weeks": WEEKS}
    return render(request, "home/insights.html", context)


@require_safe
def evaluations(request: HttpRequest) -> HttpResponse:
    names = list(Attempt.objects.order_by("evaluation").values_list("evaluation", flat=True).distinct())
    name = asked if (asked := request.GET.get("name", "")) in names else next(iter(names), "")
    rows = [(total(setting, attempts), attempts) for setting, attempts in attempts_of(name).items()]
    return render(request, "home/evaluations.html", {"names": names, "name": name, "rows": rows})


@require_safe
def workers(request: HttpRequest) -> HttpResponse:
    running = {(run.host, run.owner): run for run in Run.objects.filter(status=Status.RUNNING)}
    rows = [(beat, running.get((beat.host, f"{beat.machine}:{beat.horse}"))) for beat in heartbeats.workers()]
    away = Host.objects.exclude(pk__in=hosts.alive()).order_by("-seen")
    return render(request, "home/workers.html", {"rows": rows, "away": away})
