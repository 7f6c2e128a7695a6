"""The night's dollar cap. Each run is handed a slice as it starts, so runs in parallel cannot pass it together."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Sum

from agentdesk.harness import events as ev
from runs.models import Charge, Preferences, Run

LEAST_USEFUL_USD = 0.5  # less pays for little more than a handoff
LEAST_USEFUL_SHARE = 0.1  # of the cap, so that a small cap is still usable
ROUNDING_USD = 1e-9


@dataclass(frozen=True)
class NightlyBudget:
    cap: float
    spent: float
    promised: float  # to running runs, and not spent yet

    @property
    def left(self) -> float:
        return max(0, self.cap - self.spent - self.promised)

    def slice_for(self, wanted: float) -> float:
        """All that it wants; or, with no running run that may hand some back, a useful rest; or nothing."""
        useful = min(LEAST_USEFUL_USD, LEAST_USEFUL_SHARE * self.cap)
        enough = self.left + ROUNDING_USD >= wanted or (not self.promised and self.left >= useful)
        return min(wanted, self.left) if enough else 0


def tonight(preferences: Preferences, running: list[Run], now: datetime) -> NightlyBudget | None:
    """`running` is read before the charges, so that a turn paid for in between counts twice and not never."""
    if preferences.night_usd is None:
        return None
    promised = sum(wanted(run) if run.ceiling is None else max(0, run.ceiling - run.usd) for run in running)
    return NightlyBudget(preferences.night_usd, spent(preferences, now), promised)


def spent(preferences: Preferences, now: datetime) -> float:
    charges = Charge.objects.filter(at__gte=preferences.calendar.night_began(now))
    return float(charges.aggregate(usd=Sum("usd", default=0))["usd"])


def wanted(run: Run) -> float:
    """The most that its own limit lets it spend from here on."""
    limit = run.task.options.max_usd
    if not run.has_begun and not run.last_unread_kind:
        return limit
    row = run.events.filter(kind="granted").last()
    left = (row.event.usd if row and isinstance(row.event, ev.LimitsSet) else limit) - run.usd
    unread = run.unread.values_list("fields", flat=True)
    if granted := sum(fields.get("usd", 0) for fields in unread):
        return float(max(0, left) + granted)
    return left if left > 0 else limit  # one with nothing left still has to be let in to end
