"""What the user does with a report: approve it, queue its follow-ups, take it away."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST, require_safe

from agentdesk.harness.errors import UserError
from runs import actions
from runs.projects import known_failures, provider
from runs.report import report
from runs.report.markdown import as_markdown

from .live import number
from .run import acknowledge, find


def attempt(act: Callable[[], str]) -> HttpResponse:
    try:
        return acknowledge("", act())
    except UserError as problem:
        return acknowledge(str(problem), "")


def seen(request: HttpRequest) -> int:
    return number(request.POST.get("seen", ""))


@require_POST
def approve(request: HttpRequest, pk: int) -> HttpResponse:
    def act() -> str:
        actions.approve(find(pk), seen(request))
        return "Approved"

    return attempt(act)


@require_POST
def follow_up(request: HttpRequest, pk: int, index: int) -> HttpResponse:
    def act() -> str:
        provider.require_key()
        return f"Queued as run {actions.follow_up(find(pk), index, seen(request)).pk}"

    return attempt(act)


@require_POST
def mark_known(request: HttpRequest, pk: int) -> HttpResponse:
    def act() -> str:
        if known_failures.mark(find(pk)):
            return "Marked, for this run and later ones"
        return "Marked for later runs. This one has already begun."

    return attempt(act)


@require_safe
def markdown(request: HttpRequest, pk: int) -> HttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="run-{pk}.md"'}
    return HttpResponse(as_markdown(report(find(pk))), "text/markdown; charset=utf-8", headers=headers)
