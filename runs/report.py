"""What is said about a run, on its page and on the command line: a fold over the few events that matter."""

from dataclasses import dataclass
from typing import Any

import msgspec
from django.db.models import QuerySet

from agentdesk.harness import events as ev

from .models import Event, Run

KINDS = ("based", "finished", "gated", "ended")


@dataclass
class Report:
    run: Run
    base: ev.Based | None = None
    finish: ev.Finished | None = None
    gate: ev.Gated | None = None
    ending: ev.Ended | None = None  # None while the run is open

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.Based():
                self.base = event
            case ev.Finished():
                self.finish = event
            case ev.Gated():
                self.gate = event
            case ev.Ended() if not self.run.is_open:
                self.ending = event

    def as_json(self) -> dict[str, Any]:
        run, ending = self.run, self.ending
        return {
            "id": run.pk,
            "title": run.title,
            "project": run.project.name,
            "status": run.status,
            "reason": run.reason,
            "branch": run.branch or None,
            "summary": ending.summary if ending else "",
            "question": None,
            "usd": round(run.usd, 6),
            "turns": run.turns,
            "compactions": run.compactions,
            "claims": [],
            "findings": msgspec.to_builtins(ending.findings) if ending else [],
            "alerts": [],
            "counters": {name: getattr(run, name) for name in ("edit_retries", "tool_misses", "late_stops")},
        }


def report(run: Run) -> Report:
    found = Report(run)
    # Sorted here: asked to sort, SQLite walks the whole log in order and ignores the index of kinds.
    for row in sorted(run.events.filter(kind__in=KINDS, agent=ev.MAIN).order_by(), key=lambda row: row.seq):
        found.apply(row.event)
    return found


def reports(runs: QuerySet[Run]) -> list[Report]:
    found = {run.pk: Report(run) for run in runs}
    rows = Event.objects.filter(run__in=runs.values("pk"), kind__in=KINDS, agent=ev.MAIN)
    for run, kind, data in rows.values_list("run", "kind", "data").iterator():
        if run in found:
            found[run].apply(ev.decode(kind, data))
    return list(found.values())
