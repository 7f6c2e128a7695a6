import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from agentdesk.harness import events as ev
from agentdesk.harness.errors import UserError
from agentdesk.harness.state.event_store import RunTotals
from runs import actions, maintenance, tasks
from runs.actions import planning, preferences, schedules
from runs.execution.event_store import EventStore
from runs.execution.run_config import config_for
from runs.models import Project, Run, Status
from runs.queue import lease
from runs.queue.dispatch import survey
from support.referee import call
from support.scenario import done, fix, give_up, replies, spec


def fresh(run):
    return Run.objects.get(pk=run.pk)


def claim(run):
    held = lease.claim(run.pk, lease.due())
    return held and EventStore(fresh(run), held)


def end(event_store, usd=0, status="blocked"):
    event_store.append([ev.RunEnded(status, "Over.", commit="c" * 40)], RunTotals(usd=usd))


def test_a_night_run_starts_only_inside_the_window_and_follows_its_changes(clock, queue):
    run = queue(at="night", finish_by="6am")
    assert (run.wake_at.hour, run.finish_by.hour, survey()) == (20, 4, [])
    preferences.change({"night_opens": preferences.clock("9pm")})
    clock.skip(hours=1)
    assert survey() == [run.pk]
    clock.skip(hours=11)
    assert not claim(run) and not survey() and "had not started" in fresh(run).why
    planning.start(run)
    assert claim(run) and config_for(fresh(run)).deadline is None


def test_the_order_is_the_users_and_a_held_run_blocks_nobody(clock, queue):
    a, b, c = queue(), queue(), queue()
    planning.move(c, "first")
    planning.move(a, "down")
    d = queue()
    assert survey() == [c.pk, b.pk, a.pk, d.pk]
    planning.set_paused(c, True)
    assert survey() == [b.pk, a.pk, d.pk] and not claim(c)
    planning.set_queue_paused(True)
    assert not claim(b) and fresh(b).why == "You paused the queue."
    actions.cancel(b)
    planning.set_queue_paused(False)
    assert survey() == [a.pk, d.pk] and not fresh(a).why and fresh(b).status == "cancelled"


def test_every_reason_shows_and_a_run_that_lost_its_worker_ignores_them(clock, queue, monkeypatch):
    first, second = queue(), queue()
    Project.objects.update(at_once=1)
    claim(first)
    monkeypatch.setattr(maintenance, "shortage", lambda: "The disk is full.")
    clock.skip(minutes=1)
    assert survey() == [first.pk]
    assert fresh(second).why == "Its project allows 1 run at once. The disk is full."


def test_a_chain_starts_from_verified_work_with_its_notes(scenario, queue):
    scenario.serve(replies(call("notes", append="Mind the newline."), fix(), done()))
    first = queue()
    second = queue(after=first.pk)
    assert scenario.work()["reason"] == f"It starts after run {first.pk}, which is queued."
    scenario.id = first.pk
    assert scenario.work()["status"] == "verified"
    scenario.id = second.pk
    scenario.serve(replies(call("create_file", path="more.txt", content="x"), give_up()))
    scenario.work()
    assert scenario.run.base == fresh(first).commit and scenario.changed() == ["answer.txt", "more.txt"]
    assert "Mind the newline." in scenario.events("noted")[0].text and not config_for(scenario.run).trusted_base
    assert "Mind the newline." in config_for(planning.again(fresh(first), planning.Plan())).notes


def test_a_chain_follows_a_review_only_if_asked_or_approved(clock, queue):
    first = queue()
    strict, eager = queue(after=first.pk), queue(after=first.pk, follow_review=True)
    end(claim(first), status="needs_review")
    assert survey() == [eager.pk] and "Approve" in fresh(strict).why
    actions.approve(first)
    assert survey() == [strict.pk, eager.pk]
    with pytest.raises(UserError, match="no run 999"):
        queue(after=999)


def test_a_run_waits_for_its_whole_limit_then_takes_the_rest_then_the_rest_wait(clock, queue):
    preferences.change({"night_usd": 10})
    a, b, c = (queue(spec(max_usd=6)) for _ in range(3))
    running = claim(a)
    assert not claim(b)
    end(running, usd=5)
    running = claim(b)
    assert config_for(fresh(b)).ceiling == 5
    end(running, usd=4.9)
    assert not survey() and "The next night begins Tue 10 Jun, 22:00 CEST" in fresh(c).why
    clock.skip(hours=2)
    assert claim(c) and fresh(c).ceiling == 6


def test_claims_at_the_same_moment_never_hand_out_more_than_the_cap(scenario, queue):
    rng = random.Random(1)
    preferences.change({"night_usd": 20})
    runs = [queue(spec(max_usd=rng.randint(2, 7))) for _ in range(12)]

    def take(run):
        try:
            return claim(run)
        finally:
            connection.close()

    with ThreadPoolExecutor(12) as pool:
        assert sum(map(bool, pool.map(take, runs))) >= 2
    assert 13 < sum(run.ceiling for run in Run.objects.filter(status=Status.RUNNING)) <= 20


def test_a_real_run_stays_under_the_nights_cap(scenario, queue):
    preferences.change({"night_usd": 0.3})
    scenario.serve(replies(*(call("bash", command=f"seq {n} {n + 2000}") for n in range(200))))
    queue()
    assert scenario.work()["status"] == "out_of_budget"
    assert 0 < preferences.as_json()["spent_tonight"] == scenario.json["usd"] <= 0.3


def test_the_providers_spend_cap_pauses_the_queue_until_a_reply_comes(clock, queue, scenario):
    scenario.serve(replies(give_up()))
    behind, capped = queue(), queue()
    suspended = ev.RunSuspended("paused", "No credit.", clock.now.timestamp() + 600, cause="spend_cap")
    claim(capped).append([suspended], RunTotals())
    assert not survey() and "No credit." in fresh(behind).why
    clock.skip(minutes=10)
    assert survey() == [capped.pk]
    scenario.work()
    assert survey() == [behind.pk]


def test_a_recurring_spec_fires_once_for_missed_times_and_not_beside_its_last_run(clock, scenario):
    saved = actions.save_spec(scenario.project(), spec())
    schedules.repeat(saved, "0 2 * * *")
    clock.skip(days=5)
    for _ in range(2):
        schedules.fire()
    clock.skip(days=1)
    schedules.fire()
    saved.refresh_from_db()
    assert saved.runs.count() == 1 and "still open" in saved.skipped
    end(claim(saved.runs.get()))
    clock.skip(days=1)
    schedules.fire()
    assert saved.runs.count() == 2


def test_cron_fires_once_in_a_repeated_hour_and_once_in_a_skipped_one(clock):
    autumn, spring = clock.now.replace(month=10, day=26, hour=1, minute=10), clock.now.replace(month=3, day=29)
    assert schedules.next_time("30 2 * * *", autumn).isoformat() == "2031-10-27T01:30:00+00:00"
    assert schedules.next_time("30 2 * * *", spring).isoformat() == "2031-03-30T01:00:00+00:00"
    for bad in ("* * * *", "* * * * * *", "61 * * * *", "0 0 31 2 *"):
        with pytest.raises(UserError):
            schedules.normalize(bad)


def test_an_idle_tick_is_one_query_for_each_task(clock, queue, django_assert_num_queries):
    queue(at="night")
    with django_assert_num_queries(len(tasks.EVERY_SECOND)):
        for task in tasks.EVERY_SECOND:
            task()
