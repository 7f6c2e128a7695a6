"""A crash before and after the commits of a rich run, in the test's own process. SWEEP=all tries each by itself."""

import os
import random
from datetime import timedelta

import pytest
from django.utils import timezone

from night import done, fix, replies
from recovery import ledger
from recovery.audit import audit
from runs import actions, jobs, lease
from runs.journal import Journal
from runs.models import Run

COMMITS = 56  # a little more than an undisturbed run makes
MOMENTS = [(commit, when) for commit in range(1, COMMITS + 1) for when in ("before", "after")]
SAMPLES = [random.Random(seed).sample(MOMENTS, 10) for seed in range(2)]
PLANS = [[moment] for moment in MOMENTS] if os.environ.get("SWEEP") == "all" else SAMPLES


class Crash(BaseException):
    """No handler of the product's may take it for an error of the run."""


def dying_at(moments, commits):
    """A journal for one worker, which writes nothing once it has died."""

    class Dying(Journal):
        dead = False

        def append(self, events, tally):
            if not self.dead:
                commits.append([event.kind for event in events])
                self.dead = (len(commits), "before") in moments
            if not self.dead:
                super().append(events, tally)
                self.dead = (len(commits), "after") in moments
            if self.dead:
                raise Crash

    return Dying


def play(night, moments):
    """Returns the commits that were tried."""
    api = night.stack.enter_context(ledger.Bookkeeper())
    night.settings.MODEL_BASE_URL = api.url
    number = night.queue(ledger.task(1), ledger.FILES).pk
    commits = []
    while night.run.is_open:
        if night.run.status == "waiting":
            actions.reply(night.run, ledger.ANSWER)
        try:
            jobs.work_under(lease.claim(number, lease.due()), journal=dying_at(moments, commits))
        except Crash:
            Run.objects.exclude(lease_until=None).update(lease_until=timezone.now() - timedelta(seconds=1))
    events = [row.event for row in night.run.events.all()]
    assert audit(1, events, night.run.usd, night.repo, api) + api.refusals == [], commits
    return commits


@pytest.mark.parametrize("moments", PLANS, ids=lambda moments: "-".join(f"{when}{n}" for n, when in sorted(moments)))
def test_a_run_that_crashes_at_a_commit_ends_as_it_would_have(night, moments):
    commits = play(night, moments)
    if len(moments) == 1 and moments[0][0] == COMMITS:
        assert len(commits) < COMMITS, "The sweep no longer reaches the run's end. Raise COMMITS."


def test_a_reply_that_a_crash_hid_is_counted_with_its_output(night):
    def die_on_a_reply(self, events, tally):
        if any(event.kind == "replied" for event in events):
            raise Crash
        Journal.append(self, events, tally)

    night.serve(replies(fix().but(text="A long thought. " * 200), done()))
    held = lease.claim(night.queue().pk, lease.due())
    with pytest.raises(Crash):
        jobs.work_under(held, journal=type("Dying", (Journal,), {"append": die_on_a_reply}))
    Run.objects.update(lease_until=timezone.now())
    assert night.work()["status"] == "verified" and night.api.usd <= night.run.usd <= night.api.usd + 0.05
