"""Whether a due run may start, and with how much money. The queue's display and the claim ask the same question."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery

from agentdesk.harness.text import plural
from runs import maintenance
from runs.maintenance import full_disk
from runs.models import Letter, Preferences, Run, Status
from runs.projects import allowlist

from . import nightly_budget

FOR_THE_NIGHT = "It starts when the night window opens."


def candidates(runs: QuerySet[Run]) -> QuerySet[Run]:
    """With all that the rules read of each, in one query."""
    unread = Letter.objects.filter(run=OuterRef("pk"), pk__gt=OuterRef("last_letter")).order_by("-pk").values("kind")
    runs = runs.select_related("project", "after").defer("after__frozen")
    return runs.annotate(last_word=Subquery(unread[:1]))  # type: ignore[no-redef]


@dataclass
class Admission:
    """The desk at one moment. Each part is read only if a run needs it."""

    preferences: Preferences
    now: datetime

    @cached_property
    def running(self) -> list[Run]:
        return list(candidates(Run.objects.filter(status=Status.RUNNING)))

    @cached_property
    def purse(self) -> nightly_budget.NightlyBudget | None:
        capped = self.preferences.night_usd is not None
        return nightly_budget.tonight(self.preferences, self.running, self.now) if capped else None

    @cached_property
    def shortage(self) -> str:
        return maintenance.shortage()

    @cached_property
    def is_night(self) -> bool:
        return self.preferences.calendar.is_night(self.now)

    def hold(self, run: Run) -> str:
        """Every reason why it may not start. One whose worker died was let in before, and keeps its place and slice."""
        if full_disk.is_full():  # even ending a run takes writes
            return full_disk.MESSAGE
        if run.status == Status.RUNNING or self.only_ends(run):
            return ""
        rules = (self.by_pause, self.by_clock, by_chain, self.by_project, self.by_service, self.by_money)
        return " ".join(filter(None, [*(rule(run) for rule in rules), self.shortage]))

    def only_ends(self, run: Run) -> bool:
        """It is cancelled, or out of time. It needs a worker for a moment, and no money."""
        late = run.has_begun and run.finish_by is not None and run.finish_by <= self.now
        return late or run.last_word == "cancel"

    def by_pause(self, run: Run) -> str:
        """Runs that have begun go on under the provider's refusal, since their requests show when it is over."""
        if run.paused:
            return "You paused it."
        return self.preferences.pause if self.preferences.paused or not run.has_begun else ""

    def by_clock(self, run: Run) -> str:
        if run.has_begun:
            return ""
        if run.finish_by and run.finish_by <= self.now:
            due = self.preferences.calendar.words(run.finish_by)
            return f"It was to finish by {due}, and had not started by then. Start it anew, or cancel it."
        return FOR_THE_NIGHT if self.awaits_night(run) else ""

    def awaits_night(self, run: Run) -> bool:
        return run.at_night and run.status == Status.QUEUED and not run.has_begun and not self.is_night

    def by_project(self, run: Run) -> str:
        most = run.project.at_once
        if most and sum(other.project_id == run.project_id for other in self.running) >= most:
            return f"Its project allows {plural(most, 'run')} at once."
        return ""

    def by_service(self, run: Run) -> str:
        for address in allowlist.addresses(run.task.options):
            for other in self.running:
                if address in allowlist.addresses(other.task.options):
                    return f"Run {other.pk} is using the service {address}. Runs that share a service take turns."
        return ""

    def by_money(self, run: Run) -> str:
        if not self.purse or self.purse.slice_for(nightly_budget.wanted(run)):
            return ""
        cap = f"tonight's cap of ${self.purse.cap:,.2f}"
        if self.purse.promised:
            return f"Running runs may need too much of {cap} to leave it its own limit."
        calendar = self.preferences.calendar
        return f"Too little is left of {cap}. The next night begins {calendar.words(calendar.next_night(self.now))}."

    def terms(self, run: Run) -> dict[str, Any]:
        """What a run that is let in starts with."""
        if run.status == Status.RUNNING and (run.ceiling is not None or not self.purse):
            return {}
        if run.status == Status.RUNNING:  # it began before there was a cap
            others = [other for other in self.running if other.pk != run.pk]
            rest = nightly_budget.tonight(self.preferences, others, self.now)
            return {"ceiling": rest and run.usd + min(rest.left, nightly_budget.wanted(run))}
        if self.only_ends(run):
            return {"ceiling": run.usd if self.purse or by_chain(run) else None}
        ceiling = self.purse and run.usd + self.purse.slice_for(nightly_budget.wanted(run))
        return {"ceiling": ceiling} | ({"start": run.after.commit} if run.after and not run.base else {})


def by_chain(run: Run) -> str:
    if run.base or not (first := run.after):
        return ""
    reviewable = first.status == Status.NEEDS_REVIEW
    if first.status == Status.VERIFIED or (reviewable and (first.approved or run.follows_review)):
        return ""
    if first.is_open:
        return f"It starts after run {first.pk}, which is {first.status}."
    if reviewable:
        return f"It starts after run {first.pk}, which needs review. Approve that run to let this one start."
    return (
        f"It starts after run {first.pk}, which ended {first.status}. "
        "Continue that run until it is verified, or cancel this one."
    )
