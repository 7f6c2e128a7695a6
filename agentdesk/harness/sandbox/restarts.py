"""The one rule for a sandbox that dies: the work that it cut short is taken up again, as after a worker's crash."""

import logging
from collections.abc import Callable
from typing import TypeVar

from agentdesk.harness.errors import UserError

MAX_DEATHS = 5  # with no progress between them
WHEN_KILLED = "Check that the machine has enough memory, and run `agentdesk doctor`."
T = TypeVar("T")

logger = logging.getLogger(__name__)


class SandboxDied(Exception):
    """A command has no outcome. This is no OSError or Problem, so that nothing takes it for the command's failure."""


def restarting(work: Callable[[], T], progress: Callable[[], object] = lambda: None) -> T:
    """Calls `work` until no sandbox dies under it. The deaths are counted afresh whenever `progress` has changed."""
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
