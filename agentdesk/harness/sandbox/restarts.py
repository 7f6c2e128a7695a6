"""Retries the work that was interrupted when a sandbox died."""

import logging
from collections.abc import Callable
from typing import TypeVar

from agentdesk.harness.errors import UserError

MAX_DEATHS = 5  # with no progress between them
WHEN_KILLED = "Check that the machine has enough memory, and run `agentdesk doctor`."
T = TypeVar("T")

logger = logging.getLogger(__name__)


class SandboxDied(Exception):
    """The sandbox died during a command. It is no OSError or UserError, so it cannot pass for a failed command."""


def restarting(work: Callable[[], T], progress: Callable[[], object] = lambda: None) -> T:
    """Calls `work` again each time that a sandbox dies. The count of deaths resets when `progress` changes."""
    deaths, reached = 0, progress()
    while True:
        try:
            return work()
        except SandboxDied as death:
            before, reached = reached, progress()
            deaths = deaths + 1 if reached == before else 1
            if deaths == MAX_DEATHS:
                raise UserError(f"The sandbox died {deaths} times in a row. {WHEN_KILLED}") from death
            logger.warning("A sandbox died, and is started again.")
