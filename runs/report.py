"""What is said about a run, on its page and on the command line: a fold over the few events that matter."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec
from django.db.models import F, OuterRef, Q, QuerySet, Subquery

from agentdesk.harness import events as ev

from .models import Event, Letter, Run
from .questions import Question

MAIN = Q(agent=ev.MAIN)
# Each of these kinds supersedes its earlier events, so only the last that matches is read.
LAST = {
    "based": MAIN,
    "finished": MAIN,
    "gated": MAIN & ~Q(data__contains='"quick":true'),
    "ended": MAIN,
    "listed": MAIN,
    "granted": Q(),
}
EVERY = ("asked", "told", "alerted")


@dataclass
class Report:
    run: Run
    base: ev.Based | None = None
    finish: ev.Finished | None = None
    gate: ev.Gated | None = None
    ending: ev.Ended | None = None  # None while the run is open
    granted: ev.Granted | None = None
    todo: tuple[ev.Item, ...] = ()
    alerts: list[ev.Alerted] = field(default_factory=list)
    questions: dict[str, Question] = field(default_factory=dict)  # by call, oldest first

    def apply(self, event: ev.Event, seq: int = 0) -> None:
        match event:
            case ev.Based():
                self.base = event
            case ev.Finished():
                self.finish = event
            case ev.Gated():
                self.gate = event
            case ev.Ended() if not self.run.is_open:
                self.ending = event
            case ev.Granted():
                self.granted = event
            case ev.Listed():
                self.todo = event.items
            case ev.Alerted():
                self.alerts.append(event)
            case ev.Asked():
                self.questions[event.call] = Question(seq, event)
            case ev.Told() if event.question in self.questions:
                self.questions[event.question].answers.append(event.text)

    @cached_property
    def question(self) -> Question | None:
        """The one that the run waits for."""
        last = next((one for one in reversed(self.questions.values()) if not one.asked.assumption), None)
        return last if last and last.holds_up(self.run) else None

    @property
    def assumptions(self) -> list[Question]:
        return [one for one in self.questions.values() if one.asked.assumption]

    @property
    def limits(self) -> ev.Granted:
        options = self.run.task.options
        return self.granted or ev.Granted(
            options.max_usd, options.max_turns, options.max_minutes * 60, options.max_tokens
        )

    @property
    def items_done(self) -> int:
        return sum(item.status == "done" for item in self.todo)

    def as_json(self) -> dict[str, Any]:
        run, ending, question, limits = self.run, self.ending, self.question, self.limits
        return {
            "id": run.pk,
            "title": run.title,
            "project": run.project.name,
            "status": run.status,
            "reason": run.reason,
            "branch": run.branch or None,
            "summary": ending.summary if ending else "",
            "question": question.asked.question if question else None,
            "options": question.choices if question else [],
            "assumptions": [
                {"question": one.asked.question, "assumption": one.asked.assumption, "answer": one.answer}
                for one in self.assumptions
            ],
            "todo": [{"text": item.text, "status": item.status} for item in self.todo],
            "usd": round(run.usd, 6),
            "turns": run.turns,
            "compactions": run.compactions,
            "limits": {
                "usd": round(limits.usd, 6),
                "turns": limits.turns,
                "minutes": round(limits.seconds / 60, 6),
                "tokens": limits.tokens,
            },
            "claims": [],
            "findings": msgspec.to_builtins(ending.findings) if ending else [],
            "alerts": [{"kind": alert.topic, "text": alert.text, "evidence": alert.evidence} for alert in self.alerts],
            "counters": {name: getattr(run, name) for name in ("edit_retries", "tool_misses", "late_stops")},
        }


def report(run: Run) -> Report:
    found = Report(run)
    fill({run.pk: found}, Run.objects.filter(pk=run.pk))
    return found


def reports(runs: QuerySet[Run]) -> list[Report]:
    found = {run.pk: Report(run) for run in runs}
    fill(found, runs.filter(pk__lte=max(found, default=0)))
    return list(found.values())


def fill(found: dict[int, Report], runs: QuerySet[Run]) -> None:
    """In three queries, however many runs there are."""
    for run, *latest in runs.values_list("pk", *map(last_of, LAST)).iterator():
        for kind, data in zip(LAST, latest, strict=True):
            if data and run in found:
                found[run].apply(ev.decode(kind, data))
    # The inbox is read before the log, so that an answer on its way from one to the other is not missed.
    unread = Letter.objects.filter(run__in=runs.values("pk"), pk__gt=F("run__last_letter"), fields__has_key="question")
    letters = list(unread.order_by("pk").values_list("run", "fields"))
    rows = Event.objects.filter(run__in=runs.values("pk"), kind__in=EVERY)
    rows = rows.filter(~Q(kind="told") | Q(data__contains='"question":'))
    # Sorted here: asked to sort, SQLite walks the whole log in order and ignores the index of kinds.
    for run, seq, kind, data in sorted(rows.order_by().values_list("run", "seq", "kind", "data")):
        if run in found:
            found[run].apply(ev.decode(kind, data), seq)
    for run, fields in letters:
        if run in found:
            found[run].apply(ev.Told(fields["text"], question=fields["question"]))


def last_of(kind: str) -> Subquery:
    return Subquery(Event.objects.filter(LAST[kind], run=OuterRef("pk"), kind=kind).order_by("-seq").values("data")[:1])
