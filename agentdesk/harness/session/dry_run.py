"""Runs setup and the baseline ahead of time, so that what is broken shows while the user is awake.

It writes to no run's log, since the base may move before the run starts. What it leaves is the cached baseline.
"""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from agentdesk.harness import events as ev
from agentdesk.harness.errors import UserError
from agentdesk.harness.sandbox.folders import remove
from agentdesk.harness.sandbox.restarts import restarting
from agentdesk.harness.state.event_store import InboxMessage, RunTotals

from .run_context import RunContext
from .setup import prepare


@dataclass
class MemoryEventStore:
    """An event store that keeps its events in memory."""

    events: list[ev.Event] = field(default_factory=list)

    def replay(self) -> Iterable[ev.Event]:
        return ()

    def append(self, events: Sequence[ev.Event], totals: RunTotals) -> None:
        self.events += events

    def inbox(self, after: int) -> list[InboxMessage]:
        return []

    def stream(self, text: str) -> None:
        """No model is asked."""


def dry_run_setup(ctx: RunContext) -> str:
    """Returns what would fail the run, if anything. It removes the config's folder, so that must be its own."""
    try:
        with closing(ctx.workspace):
            restarting(lambda: prepare(ctx.workspace))
    except UserError as problem:
        return ctx.config.secrets.mask.text(str(problem), printed=True)
    finally:
        remove(ctx.config.folder)
    return ""
