"""Tonight's plan: what will run, in what order, and what is known now to stand in its way."""

from dataclasses import dataclass
from datetime import datetime

from runs import maintenance
from runs.models import Preferences, Run, Spec, Status
from runs.models.notify import Channel
from runs.projects import provider
from runs.queue import admission, nightly_budget
from runs.queue.order import in_order

MAX_SHOWN = 50


@dataclass(frozen=True)
class Entry:
    run: Run
    start: datetime | None  # None if it is due
    obstacle: str  # what will keep it from starting until the user acts

    @property
    def after(self) -> Run | None:
        return None if self.run.base else self.run.after

    @property
    def note(self) -> str:
        """Why it waits. The scheduler keeps that reason up to date only while a run is due."""
        is_current = self.run.has_begun or not self.start
        return self.run.why if is_current and not self.obstacle else ""

    @property
    def can_repeat_earlier(self) -> bool:
        return bool(self.after and admission.is_dead_end(self.run))


@dataclass(frozen=True)
class Plan:
    entries: list[Entry]
    count: int  # of the whole queue
    schedules: list[Spec]
    cap: float | None
    spent: float  # in the night in which the first run starts
    wanted: float  # the sum of the limits of that night's runs
    has_key: bool
    has_channel: bool
    shortage: str

    @property
    def exceeds_cap(self) -> bool:
        return self.cap is not None and self.spent + self.wanted > self.cap


def plan(preferences: Preferences, now: datetime) -> Plan | None:
    pending = Run.objects.filter(status__in=(Status.QUEUED, Status.PAUSED))
    runs = pending.select_related("project", "after", "preflight")
    runs = runs.defer("after__frozen", "project__notes", "preflight__baselined").order_by("position", "pk")
    starts = in_order(list(runs[:MAX_SHOWN]), now)
    specs = Spec.objects.filter(next_at__isnull=False).select_related("project").defer("text", "project__notes")
    schedules = list(specs.order_by("next_at")[:MAX_SHOWN])
    if not starts and not schedules:
        return None
    first = max(now, min([*starts.values(), *(spec.next_at or now for spec in schedules)]))
    night_ends = preferences.calendar.next_night(first)
    return Plan(
        entries=entries(starts, admission.QueueState(preferences, now)),
        count=pending.count(),
        schedules=schedules,
        cap=preferences.night_usd,
        spent=nightly_budget.spent(preferences, first),
        wanted=sum(max(0, run.task.options.max_usd - run.usd) for run, start in starts.items() if start < night_ends),
        has_key=provider.is_ready(),
        has_channel=Channel.objects.exists(),
        shortage=maintenance.shortage(),
    )


def entries(starts: dict[Run, datetime], queue: admission.QueueState) -> list[Entry]:
    found, stopped = [], set[int]()
    for run, start in starts.items():
        why = obstacle(queue, run, start, stopped)
        found.append(Entry(run, start if start > queue.now else None, why))
        if why or (hasattr(run, "preflight") and run.preflight.problems):
            stopped.add(run.pk)
    return found


def obstacle(queue: admission.QueueState, run: Run, start: datetime, stopped: set[int]) -> str:
    """`stopped` has the runs before this one that have an obstacle or are not ready."""
    if run.paused:
        return admission.paused(queue, run)
    if not run.has_begun and run.finish_by and run.finish_by <= start:
        return "It cannot start before its finish time. Give it a new time, or cancel it."
    if not run.after or run.base:
        return ""
    if run.after.pk in stopped:
        return f"It starts after run {run.after.pk}, which is held up."
    is_on_its_way = run.after.is_open and run.after.status != Status.WAITING
    return "" if is_on_its_way else admission.earlier_run_unfinished(queue, run)
