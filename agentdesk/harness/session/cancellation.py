"""Stopping a run's work early, and the exceptions that unwind the loop."""

import time
from typing import Literal

from agentdesk.harness import events as ev
from agentdesk.harness.model import Model
from agentdesk.harness.sandbox import Sandbox
from agentdesk.harness.state.event_store import LeaseLost

Interruption = Literal["cancel", "shutdown", "lease"]
NAP_S = 0.1


class Cancelled(Exception):
    """The user cancelled the run."""


class Rewinding(Exception):
    """Unwinds the loop, so that the workspace can be rebuilt from another checkpoint."""


class Suspend(Exception):
    """Unwinds every loop, so that the worker can release the run."""

    def __init__(self, event: ev.RunSuspended) -> None:
        self.event = event


class Cancellation:
    """Carries a request to stop from another thread to the threads that do the work."""

    def __init__(self) -> None:
        self.interruption: Interruption | None = None
        self.interruptible: list[Model | Sandbox] = []

    def interrupt(self, why: Interruption) -> None:
        """Ends only what is running at this moment, so call it again until the work stops."""
        self.interruption = why
        for busy in list(self.interruptible):
            busy.interrupt()

    def safe_point(self) -> None:
        """Raises if the work has been interrupted."""
        match self.interruption:
            case "cancel":
                raise Cancelled
            case "shutdown":
                raise Suspend(ev.RunSuspended("queued", "The worker was stopped. The run goes on when one is up."))
            case "lease":
                raise LeaseLost

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while not self.interruption and (left := until - time.monotonic()) > 0:
            time.sleep(min(left, NAP_S))
        self.safe_point()
