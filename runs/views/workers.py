"""Each worker, with its host, its load and its run."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from runs.models import Host, Run, Status
from runs.queue import heartbeats, hosts


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    running = {(run.host, run.owner): run for run in Run.objects.filter(status=Status.RUNNING)}
    rows = [(beat, running.get((beat.host, f"{beat.machine}:{beat.horse}"))) for beat in heartbeats.heard()]
    away = Host.objects.exclude(pk__in=hosts.alive()).order_by("-seen")
    return render(request, "home/workers.html", {"rows": rows, "away": away})
