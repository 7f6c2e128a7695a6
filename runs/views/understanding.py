"""The form that corrects how a queued run's task is understood."""

from django.http import HttpRequest
from msgspec import convert

from agentdesk.harness.errors import UserError
from agentdesk.harness.events.intake import Kind, Requirement, Understanding
from runs.actions import understanding
from runs.report.understanding import KINDS, MARKS, Reading

from .run import find
from .verdict import with_toast

STALE = "The understanding has changed since you began. Read it again, then save to replace it."


@with_toast
def correct(request: HttpRequest, pk: int) -> str:
    sent = request.POST

    def change(before: Understanding) -> Understanding:
        version = str(Reading(before, "").version)
        if sent.get("version", version) != version:
            raise UserError(STALE)
        own = [one.text for one in before.requirements if one.own]
        requirements = (
            Requirement(text, **{mark: f"R{number}" in sent.getlist(mark) for mark in MARKS}, own=number <= len(own))
            for number, text in enumerate([*own, *sent.getlist("requirement")], 1)
        )
        if (kind := sent.get("kind", before.kind)) not in KINDS:
            raise UserError(f"Choose a kind from {', '.join(KINDS)}.")
        return Understanding(sent.get("title", ""), convert(kind, Kind), tuple(requirements), "changes_tests" in sent)

    understanding.correct(find(pk), change)
    return "Saved"
