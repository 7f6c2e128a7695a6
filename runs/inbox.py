"""What the home page shows, in a fixed number of queries."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import OuterRef, QuerySet, Subquery

from agentdesk.harness import events as ev

from . import review
from .models import Event, Run, Status

MAX_OPEN = 50
MAX_ENDED = 10
MAX_COUNTED = 100  # counting thousands would cost more than the rest of the page
RECENT = timedelta(hours=24)


@dataclass(frozen=True)
class Progress:
    run: Run
    todo: tuple[ev.Item, ...]
    budget: float

    @property
    def done(self) -> int:
        return sum(item.status == "done" for item in self.todo)

    @property
    def doing(self) -> str:
        return next(
            (item.text for status in ("in_progress", "pending") for item in self.todo if item.status == status), ""
        )


@dataclass(frozen=True)
class Inbox:
    asking: list[tuple[Run, str]]  # with its question
    undecided: list[Run]  # ended, and not verified
    running: list[Progress]
    queued: list[Run]
    verdicts: list[Run]
    counts: dict[str, int]  # of each list before it was cut, up to MAX_COUNTED


def rows() -> QuerySet[Run]:
    return Run.objects.select_related("project").defer("frozen", "project__notes")


def needing_you(runs: QuerySet[Run]) -> QuerySet[Run]:
    """A verified run can wait, and the user knows about one that they cancelled or approved."""
    return review.undecided(runs.exclude(status__in=(Status.VERIFIED, Status.CANCELLED)).filter(approved=None))


def inbox(now: datetime) -> Inbox:
    recent = rows().filter(ended__range=(now - RECENT, now + RECENT))  # closed, so that SQLite takes its index
    found = {
        "asking": rows().filter(status=Status.WAITING),
        "undecided": needing_you(rows()),
        "queued": rows().filter(status__in=(Status.QUEUED, Status.PAUSED)),
        "verdicts": recent.exclude(pk__in=needing_you(recent).values("pk")),
    }
    queued = found["queued"].select_related("preflight").defer("preflight__baselined")
    asking = found["asking"].annotate(asked=last("asked")).order_by("pk")
    return Inbox(
        asking=[(run, question(run.asked)) for run in asking[:MAX_OPEN]],
        undecided=newest(found["undecided"]),
        running=running(),
        queued=list(queued.order_by("-status", "position", "pk")[:MAX_OPEN]),
        verdicts=newest(found["verdicts"]),
        counts={name: runs.values("pk")[:MAX_COUNTED].count() for name, runs in found.items()},
    )


def newest(runs: QuerySet[Run]) -> list[Run]:
    return list(runs.order_by("-ended", "-pk")[:MAX_ENDED])


def last(kind: str) -> Subquery:
    """A run's latest event of a kind, as one more column of its row."""
    events = Event.objects.filter(run=OuterRef("pk"), kind=kind, agent=ev.MAIN)
    return Subquery(events.order_by("-seq").values("data")[:1])


def question(asked: str | None) -> str:
    event = asked and ev.decode("asked", asked)
    return event.question if isinstance(event, ev.Asked) else ""


def running() -> list[Progress]:
    runs = Run.objects.filter(status=Status.RUNNING).select_related("project").order_by("pk")
    return [
        progress(run, run.listed, run.granted)
        for run in runs.annotate(listed=last("listed"), granted=last("granted"))[:MAX_OPEN]
    ]


def progress(run: Run, listed: str | None, granted: str | None) -> Progress:
    todo, grant = listed and ev.decode("listed", listed), granted and ev.decode("granted", granted)
    budget = grant.usd if isinstance(grant, ev.Granted) else run.task.options.max_usd
    return Progress(run, todo.items if isinstance(todo, ev.Listed) else (), budget)
