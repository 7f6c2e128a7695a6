"""Searches the whole of a run's log, including the events of its sub-agents."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
from django.db.models import Q
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from agentdesk.harness import events as ev
from runs.models import Event, Preferences, Run

from . import timeline

MAX_WORDS = 200  # characters
# One request does a bounded share of the work, and the page asks for the next.
SPAN = 10_000  # events that the database looks through
MAX_CANDIDATES = 2000  # of them, that are decoded
CHECKS = ("set_up", "baselined", "gated", "tried", "sent_back")
RETURNED = Q(kind="returned")
FILTERS = {
    "messages": Q(kind__in=("replied", "told", "asked")),
    "tools": RETURNED,
    "edits": RETURNED & Q(data__json__has_key="diff"),
    "checks": Q(kind__in=CHECKS),
    "problems": Q(kind__in=("alerted", "request_failed", "resumed", "sent_back", "ruled"))
    | (RETURNED & Q(data__json__has_any_keys=["error", "exit_code"]))
    | Q(kind="gated", data__json__green=False),
    "compactions": Q(kind="summarised"),
    "sub-agents": Q(kind="assigned") | (RETURNED & Q(data__json__name="delegate")),
}
UNSEEN = frozenset({"kind", "agent", "id", "call", "parent", "key", "topic", "before", "after", "miss"})  # fields


@dataclass(frozen=True)
class Found:
    rows: SafeString
    count: int
    before: int  # where to go on from, or 0 if the log's start was reached


@dataclass(frozen=True)
class Excerpt:
    rows: SafeString
    agent: str
    earlier: int  # the events that the neighbouring excerpts are around, or 0 at an end of the log
    later: int


def find(run: Run, words: str, show: str, before: int) -> Found:
    """Returns matching events, newest first. The database applies the filter, and the words are matched here."""
    end = min(before or run.last_seq + 1, run.last_seq + 1)
    rest = max(end - SPAN, 0)
    events = run.events.filter(FILTERS.get(show, Q()), kind__in=timeline.shown_kinds() - {"called"})
    candidates = events.filter(seq__gte=rest, seq__lt=end).order_by("-seq")[:MAX_CANDIDATES]
    wanted = re.compile(re.escape(words), re.IGNORECASE)
    found: list[Event] = []
    for count, row in enumerate(candidates.iterator(timeline.PAGE), 1):
        if not words or any(map(wanted.search, texts(row))):
            found.append(row)
        if len(found) == timeline.PAGE or count == MAX_CANDIDATES:
            rest = row.seq
            break
    preferences = Preferences.load()
    rows = [
        render_to_string("runs/match.html", {"row": row, "html": renamed(html), "preferences": preferences})
        for row, html in timeline.rendered(run, found)
    ]
    return Found(SafeString("".join(rows)), len(rows), rest)


def around(run: Run, seq: int) -> Excerpt | None:
    """Returns an event among its neighbours, in the timeline of its own agent."""
    if not (row := timeline.shown(run).filter(seq=seq).first()):
        return None
    agent, half = timeline.owner(row), timeline.PAGE // 2
    events = timeline.events_of(run, agent).exclude(kind="called")
    before, after = list(events.filter(seq__lt=seq).reverse()[: half + 1]), list(events.filter(seq__gt=seq)[: half + 1])
    rows = timeline.rows(run, [*reversed(before[:half]), row, *after[:half]])
    earlier, later = (side[half].seq if len(side) > half else 0 for side in (before, after))
    return Excerpt(renamed(rows), agent, earlier, later)


def renamed(rows: str) -> SafeString:
    """The live timeline stays in the page, and keeps its ids. Text is escaped, so only a row starts like this."""
    return SafeString(rows.replace('<li id="e-', '<li id="found-'))


def texts(row: Event) -> Iterator[str]:
    if row.kind != "replied":
        yield from strings(msgspec.json.decode(row.data))
    elif isinstance(row.event, ev.ModelResponse):  # its thinking and its calls' arguments are not shown
        yield row.event.shown


def strings(value: object) -> Iterator[str]:
    match value:
        case str():
            yield value
        case list():
            yield from (text for part in value for text in strings(part))
        case dict():
            yield from strings([part for field, part in value.items() if field not in UNSEEN])
