"""Fills in what events that an earlier version stored do not have."""

from msgspec.structs import replace

from .base import Event, Limit
from .session import RunEnded

# An ending used to name its limit only in its reason: "It reached its limit of 40 turns."
OLD_REASONS: dict[str, Limit] = {
    "limit of $": "usd",
    "limit of the night's dollars": "nightly_cap",
    "limit of time before": "deadline",
    " turns.": "turns",
    " minutes.": "minutes",
    " tokens.": "tokens",
}


def upgraded(event: Event) -> Event:
    if isinstance(event, RunEnded) and event.status == "out_of_budget" and not event.limit:
        limits = [limit for words, limit in OLD_REASONS.items() if words in event.reason]
        return replace(event, limit=limits[0] if limits else None)
    return event
