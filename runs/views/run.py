"""One run: its state, its timeline, and what the user can tell it."""

from typing import Any

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.views.decorators.http import require_GET, require_POST, require_safe

from agentdesk.harness.errors import Problem
from runs import actions, provider
from runs.models import Run
from runs.report import report

from . import live, timeline
from .forms import BAD_INPUT, ReplyForm

LIVE_PARTS = ("runs/state.html", "runs/facts.html", "runs/letters.html")
MAX_CATCH_UP = 2000  # events; a browser that is further behind gets the latest page instead


def find(pk: int | None) -> Run:
    return get_object_or_404(Run.objects.select_related("project"), pk=pk)


def state(run: Run) -> dict[str, Any]:
    unread = list(run.letters.filter(pk__gt=run.last_letter).order_by("pk")) if run.is_open else []
    cancelling = any(letter.kind == "cancel" for letter in unread)
    return {"run": run, "report": report(run), "unread": unread, "cancelling": cancelling}


def show(request: HttpRequest, run: Run, form: ReplyForm, problem: str = "", status: int = 200) -> HttpResponse:
    context = state(run) | {"timeline": timeline.latest(run), "form": form, "problem": problem}
    return render(request, "runs/run.html", context, status=status)


@require_safe
def page(request: HttpRequest, pk: int) -> HttpResponse:
    return show(request, find(pk), ReplyForm())


@require_GET
def stream(request: HttpRequest, pk: int) -> StreamingHttpResponse:
    return live.respond(request, news, find(pk).pk)


def news(pk: int | None, after: int) -> live.Update:
    run = find(pk)
    context = state(run)
    parts = tuple(render_to_string(name, context) for name in LIVE_PARTS)
    if 0 <= run.last_seq - after <= MAX_CATCH_UP:
        return live.Update(parts, timeline.after(run, after), run.last_seq)
    afresh = render_to_string("runs/timeline.html", {"run": run, "timeline": timeline.latest(run)})
    return live.Update((*parts, afresh), seq=run.last_seq)


@require_safe
def earlier(request: HttpRequest, pk: int) -> HttpResponse:
    run = find(pk)
    found = timeline.before(run, live.number(request.GET.get("before", "")))
    return render(request, "runs/rows.html", {"run": run, "timeline": found})


@require_safe
def event(request: HttpRequest, pk: int, seq: int) -> HttpResponse:
    return HttpResponse(timeline.render(get_object_or_404(timeline.shown(find(pk)), seq=seq), opened=True))


@require_POST
def reply(request: HttpRequest, pk: int) -> HttpResponse:
    run, form = find(pk), ReplyForm(request.POST)
    if form.is_valid():
        with form.catching():
            if not run.is_open:
                provider.require_key()
            actions.reply(run, form.cleaned_data["text"])
    if "HX-Request" in request.headers:
        context = {"run": run, "form": form if form.errors else ReplyForm()}
        return render(request, "runs/reply.html", context, status=form.status)
    return show(request, run, form, status=BAD_INPUT) if form.errors else redirect("run", pk)


@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        actions.cancel(find(pk))
    except Problem as problem:
        return show(request, find(pk), ReplyForm(), str(problem), BAD_INPUT)
    return HttpResponse(status=204) if "HX-Request" in request.headers else redirect("run", pk)
