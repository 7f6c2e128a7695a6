"""Asking for a draft of "Done means", and waiting for it."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST, require_safe

from runs.execution import drafting
from runs.models import Draft

from .forms import SpecForm

OVERDUE = "No draft came. Ask again, or write it yourself. The log of `serve` may say why."


@require_POST
def ask(request: HttpRequest) -> HttpResponse:
    form = SpecForm(request.POST)
    if form.is_valid():
        with form.catching():
            return state(request, drafting.request(form.cleaned_data["project"], form.cleaned_data["text"]))
    return render(request, "specs/draft.html", {"problem": next(iter(form.errors.values()))[0]}, status=form.status)


@require_safe
def show(request: HttpRequest, pk: int) -> HttpResponse:
    return state(request, get_object_or_404(Draft, pk=pk))


def state(request: HttpRequest, draft: Draft) -> HttpResponse:
    problem = OVERDUE if drafting.is_overdue(draft) else draft.problem
    return render(request, "specs/draft.html", {"draft": draft, "problem": problem})
