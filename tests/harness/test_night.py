"""Checkpoints, provider trouble, crashes, and the limits that the queue sets."""

import time
from dataclasses import replace

import pytest
from django.utils import timezone

from night import done, fix, give_up, replies, spec
from referee import Fault, call
from runs import jobs, orders
from runs.models import Run


def write(name):
    return call("create_file", path=name, content="x").but(delay_s=0.15)


def ordered(monkeypatch, **changes):
    monkeypatch.setattr(jobs, "order_for", lambda *given: replace(orders.order_for(*given), **changes))


def test_turns_that_change_files_leave_checkpoints_and_the_user_can_go_back_to_one(night):
    def script():
        yield write("a")
        yield call("bash", command="true").but(delay_s=0.15)
        yield write("b")
        assert "put the files back" in (yield give_up()).prompt
        yield fix()
        yield done()

    night(script())
    first, _ = night.events("checkpointed")
    night.run.letters.create(kind="message", fields={"text": "Not b.", "commit": first.commit})
    Run.objects.update(status="queued")
    assert (night.work()["status"], night.changed()) == ("verified", ["a", "answer.txt"])


def test_a_running_run_goes_back_at_its_next_turn(night):
    def script():
        yield write("a")
        yield write("b")
        night.run.letters.create(
            kind="message", fields={"text": "Back.", "commit": night.events("checkpointed")[0].commit}
        )
        yield write("c")
        yield give_up()

    night(script())
    assert night.changed() == ["a"]


def test_the_fallback_takes_over_from_an_overloaded_model(night, monkeypatch):
    monkeypatch.setattr("agentdesk.harness.model.retry.FIRST_WAIT_S", 0.01)
    script = replies(*[Fault(529, "overloaded_error")] * 2, fix(), done())
    result = night(script, spec(fallback_model="claude-sonnet-5-6"))
    assert (result["status"], result["alerts"][0]["kind"]) == ("verified", "fallback")
    assert {reply.model for reply in night.events("replied")} == {"claude-sonnet-5-6"}


def test_an_empty_balance_pauses_the_run(night):
    result = night(replies(Fault(400, "invalid_request_error", "Your credit balance is too low.")))
    assert result["status"] == "paused" and "credit" in result["reason"] and night.run.wake_at > timezone.now()


@pytest.mark.parametrize("where", ["agentdesk.harness.job.prepare", "runs.jobs.Desk"])
def test_a_run_that_keeps_crashing_its_worker_fails_with_the_error(night, monkeypatch, where):
    def crash(*_):
        raise MemoryError("too big") if where.endswith("Desk") else SystemExit

    monkeypatch.setattr(where, crash)
    night.queue()
    for _ in range(8):
        try:
            jobs.work(night.id)
        except (MemoryError, SystemExit):
            Run.objects.update(lease_until=None)
    assert night.run.status == "failed" and ("too big" if where.endswith("Desk") else "killed") in night.run.reason


def test_a_run_hands_off_before_its_time_to_finish(night, monkeypatch):
    ordered(monkeypatch, deadline=time.time() + 30)

    result = night(replies(give_up()))
    assert result["status"] == "out_of_budget" and "had to finish" in result["reason"]


def test_the_nights_cap_comes_before_the_runs_own(night, monkeypatch):
    ordered(monkeypatch, ceiling=0.2)
    result = night(call("bash", command=f"seq {n}0000 {n}2000") for n in range(1, 99))
    assert result["status"] == "out_of_budget" and "night" in result["reason"] and night.api.usd <= 0.2
