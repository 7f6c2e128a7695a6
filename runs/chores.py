"""What the steward does for the queue. Every host has a steward, so all of it is safe to do twice at once."""

from collections.abc import Callable

from . import drafting, preflight, recurring, review, scheduling
from .notify import courier

Errand = Callable[[], None]
EVERY_SECOND: tuple[Callable[[], None], ...] = (recurring.fire, scheduling.dispatch, courier.keep_hours)


def next_errand() -> Errand | None:
    """Claims one slow job, for the caller to run in a process of its own."""
    return next_request() or preflight.claim()


def next_request() -> Errand | None:
    """One that the user has just asked for, and is waiting on."""
    return review.claim_errand() or drafting.claim_errand()


def next_notice() -> Errand | None:
    """The same, for a lane of its own, since a preflight may take an hour."""
    return courier.claim()
