"""A run's context size and spend over its working time, thinned to what a chart can show."""

from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import msgspec
from django.core.cache import cache

from agentdesk.harness.events import MAIN
from agentdesk.harness.events.usage import Usage
from runs.models import Run

COLUMNS = 120
CHARGES = ("replied", "request_failed", "understood")
MARKS = {"summarised": "Compactions", "assigned": "Sub-agents", "gated": "Checks", "alerted": "Alerts"}
KEEP_S = 24 * 3600


class Moment(msgspec.Struct):
    """The fields of an event that the chart needs."""

    kind: str
    agent: str = MAIN
    clock: float = 0
    usd: float = 0
    usage: Usage = Usage()
    green: bool = True


class Point(NamedTuple):
    clock: float
    tokens: int  # in the main agent's context
    usd: float  # so far, by all agents


@dataclass
class Series:
    seq: int = 0  # the last event that it takes in
    seconds: float = 0
    points: list[Point] = field(default_factory=list)
    marks: dict[tuple[str, bool], list[float]] = field(default_factory=dict)  # clocks, by kind and by whether it passed

    def add(self, moment: Moment) -> None:
        self.seconds = max(self.seconds, moment.clock)
        if moment.kind in MARKS:
            self.marks.setdefault((moment.kind, moment.green), []).append(self.seconds)
            return
        _, tokens, usd = self.points[-1] if self.points else (0, 0, 0)
        if moment.kind == "replied" and moment.agent == MAIN:
            tokens = moment.usage.prompt
        self.points.append(Point(self.seconds, tokens, usd + moment.usd))

    def column(self, clock: float) -> int:
        return round(COLUMNS * clock / (self.seconds or 1))

    def thin(self) -> None:
        """Each column keeps its largest context, its smallest and its last, so no peak or compaction is lost."""
        kept, tokens = [], attrgetter("tokens")
        for _, group in groupby(self.points, lambda point: self.column(point.clock)):
            points = list(group)
            extremes = {min(points, key=tokens), max(points, key=tokens), points[-1]}
            kept += [point for point in dict.fromkeys(points) if point in extremes]
        self.points = kept


def of(run: Run) -> Series:
    """Returns the run's series. The log only grows, so the series is cached and each event is read once."""
    key = f"series-{run.pk}-{run.created.timestamp()}"
    series: Series = cache.get(key) or Series()
    if series.seq < run.last_seq:
        news = run.events.filter(kind__in=(*CHARGES, *MARKS), seq__gt=series.seq, seq__lte=run.last_seq)
        decode = msgspec.json.Decoder(Moment).decode
        for data in news.values_list("data", flat=True).iterator():
            series.add(decode(data))
        series.seq = run.last_seq
        series.thin()
        cache.set(key, series, KEEP_S)
    return series
