"""A run's log as a story. An event shows through templates/events/<kind>.html, and not at all without one."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any

import msgspec
from django.conf import settings
from django.db.models import Q, QuerySet
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.safestring import SafeString

from agentdesk.harness import events as ev
from runs.models import Event, Run
from runs.projects import known_failures
from runs.report.sections import TRIALS

from . import subagents

PAGE = 60  # events; a turn is about three, and shows as one or two rows


@dataclass(frozen=True)
class Page:
    rows: SafeString
    before: int  # where the page before this one ends, or 0 if there is none
    agent: str


class Trial(msgspec.Struct):
    """All that the line of a `Tried` needs. Its tests, of which there may be thousands, are never built."""

    purpose: str
    green: bool

    @property
    def title(self) -> str:
        return TRIALS[self.purpose]


class Exit(msgspec.Struct):
    exit_code: int


class Baseline(msgspec.Struct):
    """The same for a `Baselined`."""

    checks: tuple[Exit, ...]
    cached: bool = False


GLANCES: dict[str, type[Trial | Baseline]] = {"tried": Trial, "baselined": Baseline}


@cache
def shown_kinds() -> frozenset[str]:
    return frozenset(path.stem for path in (settings.ASSETS / "templates" / "events").glob("*.html"))


def shown(run: Run) -> QuerySet[Event]:
    """No further than the row that was read, so that a page and its stream meet exactly."""
    return run.events.filter(kind__in=shown_kinds(), seq__lte=run.last_seq)


def story_of(run: Run, agent: str) -> QuerySet[Event]:
    """The start of an agent that no call stands for is a line of the main story."""
    starts = Q(kind="assigned")
    return shown(run).filter(Q(agent=agent) | starts if agent == ev.MAIN else Q(agent=agent) & ~starts)


def latest(run: Run, agent: str = ev.MAIN) -> Page:
    return last_page(run, agent, story_of(run, agent))


def before(run: Run, seq: int, agent: str) -> Page:
    """Without calls as they started, since their results may be on the later page that the reader has."""
    return last_page(run, agent, story_of(run, agent).filter(seq__lt=seq).exclude(kind="called"))


def after(run: Run, seq: int) -> str:
    """A sub-agent's rows come in a list of their own, for its transcript if the reader has that open."""

    def teller(row: Event) -> str:
        return ev.MAIN if row.kind == "assigned" else row.agent

    stories = groupby(sorted(shown(run).filter(seq__gt=seq), key=teller), teller)
    return "".join(
        rows(run, news) if agent == ev.MAIN else format_html('<ol data-for="story-{}">{}</ol>', agent, rows(run, news))
        for agent, news in stories
    )


def last_page(run: Run, agent: str, events: QuerySet[Event]) -> Page:
    found = list(events.order_by("-seq")[: PAGE + 1])
    return Page(rows(run, reversed(found[:PAGE])), found[PAGE - 1].seq if len(found) > PAGE else 0, agent)


def rows(run: Run, events: Iterable[Event]) -> SafeString:
    """A call's result takes the place of its start."""
    story: list[Event] = []
    running: dict[tuple[str, str], int] = {}
    for row in events:
        match None if row.kind in GLANCES else row.event:
            case ev.ToolCall(name="ask") | ev.ToolResult(name="ask", error=False):
                pass  # the question and its answer have rows of their own
            case ev.ToolResult(call) if (row.agent, call) in running:
                story[running.pop((row.agent, call))] = row
            case ev.ToolCall(call):
                running[row.agent, call] = len(story)
                story.append(row)
            case _:
                story.append(row)
    folded = subagents.under(run, [row for row in story if row.kind not in GLANCES])
    return SafeString("".join(render(row, glance(row), subagent=folded.get(row.seq)) for row in story))


def opened(run: Run, row: Event) -> str:
    """What a line opens to."""
    subagent = subagents.under(run, [row]).get(row.seq)
    transcript = subagent and latest(run, subagent.assigned.agent)
    failing = known_failures.failing(row.event) if isinstance(row.event, ev.BaselineRan) else []
    return render(row, row.event, opened=True, run=run, subagent=subagent, timeline=transcript, failing=failing)


def glance(row: Event) -> msgspec.Struct:
    return msgspec.json.decode(row.data, type=GLANCES[row.kind]) if row.kind in GLANCES else row.event


def render(row: Event, event: msgspec.Struct, **more: Any) -> str:
    return render_to_string(f"events/{row.kind}.html", {"row": row, "event": event, **more}).strip()
