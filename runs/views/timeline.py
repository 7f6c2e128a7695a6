"""A run's log as a story. An event shows through templates/events/<kind>.html, and not at all without one."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from django.conf import settings
from django.db.models import QuerySet
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from agentdesk.harness import events as ev
from runs.models import Event, Run

PAGE = 150  # events; a turn is about three, and shows as one or two rows


@dataclass(frozen=True)
class Page:
    rows: SafeString
    before: int  # where the page before this one ends, or 0 if there is none


@cache
def shown_kinds() -> frozenset[str]:
    return frozenset(path.stem for path in (settings.ASSETS / "templates" / "events").glob("*.html"))


def shown(run: Run) -> QuerySet[Event]:
    """No further than the row that was read, so that a page and its stream meet exactly."""
    return run.events.filter(kind__in=shown_kinds(), seq__lte=run.last_seq)


def latest(run: Run) -> Page:
    return last_page(shown(run))


def before(run: Run, seq: int) -> Page:
    """Without calls as they started, since their results may be on the later page that the reader has."""
    return last_page(shown(run).filter(seq__lt=seq).exclude(kind="called"))


def after(run: Run, seq: int) -> SafeString:
    return rows(shown(run).filter(seq__gt=seq))


def last_page(events: QuerySet[Event]) -> Page:
    found = list(events.order_by("-seq")[: PAGE + 1])
    return Page(rows(reversed(found[:PAGE])), found[PAGE - 1].seq if len(found) > PAGE else 0)


def rows(events: Iterable[Event]) -> SafeString:
    """A call's result takes the place of its start."""
    story: list[Event] = []
    running: dict[tuple[str, str], int] = {}
    for row in events:
        match row.event:
            case ev.Returned(call) if (row.agent, call) in running:
                story[running.pop((row.agent, call))] = row
            case ev.Called(call):
                running[row.agent, call] = len(story)
                story.append(row)
            case _:
                story.append(row)
    return SafeString("".join(map(render, story)))


def render(row: Event, opened: bool = False) -> str:
    """With `opened`, what a line opens to in place of the line."""
    return render_to_string(f"events/{row.kind}.html", {"row": row, "event": row.event, "opened": opened}).strip()
