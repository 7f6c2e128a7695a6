"""Loads what the home page shows, in a fixed number of queries."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import OuterRef, Q, QuerySet, Subquery

from agentdesk.harness import events as ev
from runs.models import OPEN, Event, InboxMessage, Run, Status, transitions

from .questions import Question

MAX_OPEN = 50
MAX_ENDED = 10
MAX_COUNTED = 100  # counting thousands would cost more than the rest of the page
RECENT = timedelta(hours=24)
MAX_HOSTS = 10
ABOUT_A_HOST = Q(data__json__has_key="about", data__json__about="host")  # false, not NULL, without the key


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
    hosts: list[tuple[Run, Question]]  # refused, and not answered
    undecided: list[Run]  # ended, and not verified
    running: list[Progress]
    queued: list[Run]
    verdicts: list[Run]
    counts: dict[str, int]  # of each list before it was cut, up to MAX_COUNTED


def rows() -> QuerySet[Run]:
    return Run.objects.select_related("project").defer("frozen", "project__notes")


def needing_you(runs: QuerySet[Run]) -> QuerySet[Run]:
    """Narrows `runs` to the undecided ones that need attention: not verified, cancelled or approved."""
    return transitions.undecided(runs.exclude(status__in=(Status.VERIFIED, Status.CANCELLED)).filter(approved=None))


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
        hosts=refused_hosts(rows().filter(Q(status__in=OPEN) | Q(pk__in=recent.values("pk")))),
        undecided=newest(found["undecided"]),
        running=running(),
        queued=list(queued.order_by("-status", "position", "pk")[:MAX_OPEN]),
        verdicts=newest(found["verdicts"]),
        counts={name: runs.values("pk")[:MAX_COUNTED].count() for name, runs in found.items()},
    )


def refused_hosts(runs: QuerySet[Run]) -> list[tuple[Run, Question]]:
    asked = list(Event.objects.filter(ABOUT_A_HOST, run__in=runs.values("pk"), kind="asked").order_by())
    messages = InboxMessage.objects.filter(run__in={row.run_id for row in asked}, fields__has_key="question")
    answered = {(run, fields["question"]) for run, fields in messages.values_list("run", "fields")}
    unanswered = [
        (row.run_id, Question(row.seq, row.event))
        for row in sorted(asked, key=lambda row: (-row.run_id, row.seq))
        if isinstance(row.event, ev.QuestionAsked) and (row.run_id, row.event.call) not in answered
    ][:MAX_HOSTS]
    askers = rows().in_bulk({run for run, _ in unanswered})
    return [(askers[run], question) for run, question in unanswered]


def newest(runs: QuerySet[Run]) -> list[Run]:
    return list(runs.order_by("-ended", "-pk")[:MAX_ENDED])


def last(kind: str) -> Subquery:
    """Selects a run's latest event of a kind, as one more column of its row."""
    events = Event.objects.filter(run=OuterRef("pk"), kind=kind, agent=ev.MAIN).exclude(ABOUT_A_HOST)
    return Subquery(events.order_by("-seq").values("data")[:1])


def question(asked: str | None) -> str:
    event = asked and ev.decode("asked", asked)
    return event.question if isinstance(event, ev.QuestionAsked) else ""


def running() -> list[Progress]:
    runs = Run.objects.filter(status=Status.RUNNING).select_related("project").order_by("pk")
    return [
        progress(run, run.listed, run.granted)
        for run in runs.annotate(listed=last("listed"), granted=last("granted"))[:MAX_OPEN]
    ]


def progress(run: Run, listed: str | None, granted: str | None) -> Progress:
    todo, grant = listed and ev.decode("listed", listed), granted and ev.decode("granted", granted)
    budget = grant.usd if isinstance(grant, ev.LimitsSet) else run.task.options.max_usd
    return Progress(run, todo.items if isinstance(todo, ev.TodoUpdated) else (), budget)
