"""What the steward does for the queue. Every host has a steward, so all of it is safe to do twice at once."""

from collections.abc import Callable

from . import preflight, recurring, scheduling

EVERY_SECOND: tuple[Callable[[], None], ...] = (recurring.fire, scheduling.dispatch)


def next_errand() -> Callable[[], None] | None:
    """Claims one slow job, for the caller to run in a process of its own."""
    return preflight.claim()
