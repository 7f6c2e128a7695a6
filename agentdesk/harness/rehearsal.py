"""Setup and the baseline ahead of time, so that what is broken shows while the user is awake.

It writes to no run's log, since the base may move before the run starts. What it leaves is the cached baseline.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from . import events as ev
from .desk import Desk
from .errors import Problem
from .folders import remove
from .journal import Letter, Tally
from .preparation import prepare
from .restarts import restarting


@dataclass
class Scratchpad:
    """A journal in memory."""

    events: list[ev.Event] = field(default_factory=list)

    def replay(self) -> Iterable[ev.Event]:
        return ()

    def append(self, events: Sequence[ev.Event], tally: Tally) -> None:
        self.events += events

    def inbox(self, after: int) -> list[Letter]:
        return []

    def stream(self, text: str) -> None:
        """No model is asked."""


def rehearse(desk: Desk) -> str:
    """Returns what would fail the run, if anything. The order's folder must be the rehearsal's own."""
    try:
        with desk.resources:
            restarting(lambda: prepare(desk))
    except Problem as problem:
        return desk.order.secrets.mask.text(str(problem), printed=True)
    finally:
        remove(desk.order.folder)
    return ""
