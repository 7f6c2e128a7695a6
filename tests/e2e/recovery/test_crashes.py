"""A crash before and after the commits of a rich run, in the test's own process. SWEEP=all tries each by itself."""

import os
import random
from datetime import timedelta

import pytest
from django.utils import timezone

from runs import actions
from runs.execution import jobs
from runs.execution.event_store import EventStore
from runs.models import Run
from runs.queue import lease
from support.scenario import done, fix, replies

from . import ledger
from .audit import audit

COMMITS = 56  # a little more than an undisturbed run makes
MOMENTS = [(commit, when) for commit in range(1, COMMITS + 1) for when in ("before", "after")]
SAMPLES = [random.Random(seed).sample(MOMENTS, 10) for seed in range(2)]
PLANS = [[moment] for moment in MOMENTS] if os.environ.get("SWEEP") == "all" else SAMPLES


class Crash(BaseException):
    """No handler of the product's may take it for an error of the run."""


def dying_at(moments, commits):
    """An event store for one worker, which writes nothing once it has died."""

    class Dying(EventStore):
        dead = False

        def append(self, events, totals):
            if not self.dead:
                commits.append([event.kind for event in events])
                self.dead = (len(commits), "before") in moments
            if not self.dead:
                super().append(events, totals)
                self.dead = (len(commits), "after") in moments
            if self.dead:
                raise Crash

    return Dying


def play(scenario, moments):
    """Returns the commits that were tried."""
    api = scenario.stack.enter_context(ledger.Bookkeeper())
    scenario.settings.MODEL_BASE_URL = api.url
    number = scenario.queue(ledger.task(1), ledger.FILES).pk
    commits = []
    while scenario.run.is_open:
        if scenario.run.status == "waiting":
            actions.reply(scenario.run, ledger.ANSWER)
        try:
            jobs.work_under(lease.claim(number, lease.due()), event_store=dying_at(moments, commits))
        except Crash:
            Run.objects.exclude(lease_until=None).update(lease_until=timezone.now() - timedelta(seconds=1))
    events = [row.event for row in scenario.run.events.all()]
    assert audit(1, events, scenario.run.usd, scenario.repo, api) + api.refusals == [], commits
    return commits


@pytest.mark.parametrize("moments", PLANS, ids=lambda moments: "-".join(f"{when}{n}" for n, when in sorted(moments)))
def test_a_run_that_crashes_at_a_commit_ends_as_it_would_have(scenario, moments):
    commits = play(scenario, moments)
    if len(moments) == 1 and moments[0][0] == COMMITS:
        assert len(commits) < COMMITS, "The sweep no longer reaches the run's end. Raise COMMITS."


def test_a_reply_that_a_crash_hid_is_counted_with_its_output(scenario):
    def die_on_a_reply(self, events, totals):
        if any(event.kind == "replied" for event in events):
            raise Crash
        EventStore.append(self, events, totals)

    scenario.serve(replies(fix().but(text="A long thought. " * 200), done()))
    held = lease.claim(scenario.queue().pk, lease.due())
    with pytest.raises(Crash):
        jobs.work_under(held, event_store=type("Dying", (EventStore,), {"append": die_on_a_reply}))
    Run.objects.update(lease_until=timezone.now())
    assert scenario.work()["status"] == "verified" and scenario.api.usd <= scenario.run.usd <= scenario.api.usd + 0.05
