"""The nightly cap in dollars.

Each run reserves a share as it starts, so parallel runs cannot exceed the cap together.
"""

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
        """Returns how much a run may reserve.

        That is all that it wants, if so much is left. Otherwise it is the rest, if the rest is useful and no running
        run could still give some back, or else 0.
        """
        useful = min(LEAST_USEFUL_USD, LEAST_USEFUL_SHARE * self.cap)
        enough = self.left + ROUNDING_USD >= wanted or (not self.promised and self.left >= useful)
        return min(wanted, self.left) if enough else 0


def tonight(preferences: Preferences, running: list[Run], now: datetime) -> NightlyBudget | None:
    """Returns tonight's budget, if there is a cap.

    Read `running` first, so that a turn that is paid for in between is counted twice rather than missed.
    """
    if preferences.night_usd is None:
        return None
    promised = sum(wanted(run) if run.ceiling is None else max(0, run.ceiling - run.usd) for run in running)
    return NightlyBudget(preferences.night_usd, spent(preferences, now), promised)


def spent(preferences: Preferences, now: datetime) -> float:
    charges = Charge.objects.filter(at__gte=preferences.calendar.night_began(now))
    return float(charges.aggregate(usd=Sum("usd", default=0))["usd"])


def wanted(run: Run) -> float:
    """Returns the most that the run's own limit lets it spend from now on."""
    limit = run.task.options.max_usd
    if not run.has_begun and not run.last_unread_kind:
        return limit
    row = run.events.filter(kind="granted").last()
    left = (row.event.usd if row and isinstance(row.event, ev.LimitsSet) else limit) - run.usd
    unread = run.unread.values_list("fields", flat=True)
    if granted := sum(fields.get("usd", 0) for fields in unread):
        return float(max(0, left) + granted)
    return left if left > 0 else limit  # one with nothing left still has to be let in to end
