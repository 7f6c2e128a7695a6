"""Checkpoints, provider trouble, crashes, and the limits that the queue sets."""

import time
from dataclasses import replace

import pytest
from django.utils import timezone

from runs.execution import jobs, run_config
from runs.models import Run
from support.referee import Fault, call
from support.scenario import done, fix, give_up, replies, spec


def write(name):
    return call("create_file", path=name, content="x").but(delay_s=0.15)


def configure(monkeypatch, **changes):
    monkeypatch.setattr(jobs, "config_for", lambda *given: replace(run_config.config_for(*given), **changes))


def test_turns_that_change_files_leave_checkpoints_and_the_user_can_go_back_to_one(scenario):
    def script():
        yield write("a")
        yield call("bash", command="true").but(delay_s=0.15)
        yield write("b")
        assert "put the files back" in (yield give_up()).prompt
        yield fix()
        yield done()

    scenario(script())
    first, _ = scenario.events("checkpointed")
    scenario.run.inbox.create(kind="message", fields={"text": "Not b.", "commit": first.commit})
    Run.objects.update(status="queued")
    assert (scenario.work()["status"], scenario.changed()) == ("verified", ["a", "answer.txt"])


def test_going_back_restores_the_todo_list_of_that_time(scenario):
    def script():
        yield call("todo", items=[{"text": "Write b", "status": "pending"}])
        yield write("a")
        yield call("todo", items=[{"text": "Write b", "status": "done"}]).but(delay_s=0.15)
        yield write("b")
        assert "[pending] Write b" in (yield give_up()).prompt
        yield give_up()

    scenario(script())
    scenario.run.inbox.create(
        kind="message", fields={"text": "Not b.", "commit": scenario.events("checkpointed")[0].commit}
    )
    Run.objects.update(status="queued")
    result = scenario.work()
    assert (result["status"], result["todo"]) == ("blocked", [{"text": "Write b", "status": "pending"}])


def test_a_running_run_goes_back_at_its_next_turn(scenario):
    def script():
        yield write("a")
        yield write("b")
        scenario.run.inbox.create(
            kind="message", fields={"text": "Back.", "commit": scenario.events("checkpointed")[0].commit}
        )
        yield write("c")
        yield give_up()

    scenario(script())
    assert scenario.changed() == ["a"]


def test_the_fallback_takes_over_from_an_overloaded_model(scenario, monkeypatch):
    monkeypatch.setattr("agentdesk.harness.model.retry.FIRST_WAIT_S", 0.01)
    script = replies(*[Fault(529, "overloaded_error")] * 2, fix(), done())
    result = scenario(script, spec(fallback_model="claude-sonnet-5-6"))
    assert (result["status"], result["alerts"][0]["kind"]) == ("verified", "fallback")
    assert {reply.model for reply in scenario.events("replied")} == {"claude-sonnet-5-6"}


def test_an_empty_balance_pauses_the_run(scenario):
    result = scenario(replies(Fault(400, "invalid_request_error", "Your credit balance is too low.")))
    assert result["status"] == "paused" and "credit" in result["reason"] and scenario.run.wake_at > timezone.now()


@pytest.mark.parametrize("where", ["agentdesk.harness.run.prepare", "runs.execution.jobs.RunContext"])
def test_a_run_that_keeps_crashing_its_worker_fails_with_the_error(scenario, monkeypatch, where):
    def crash(*_):
        raise MemoryError("too big") if where.endswith("RunContext") else SystemExit

    monkeypatch.setattr(where, crash)
    scenario.queue()
    for _ in range(8):
        try:
            jobs.work(scenario.id)
        except (MemoryError, SystemExit):
            Run.objects.update(lease_until=None)
    assert (
        scenario.run.status == "failed"
        and ("too big" if where.endswith("RunContext") else "killed") in scenario.run.reason
    )


def test_a_run_hands_off_before_its_time_to_finish(scenario, monkeypatch):
    configure(monkeypatch, deadline=time.time() + 30)

    result = scenario(replies(give_up()))
    assert result["status"] == "out_of_budget" and "had to finish" in result["reason"]


def test_the_nights_cap_comes_before_the_runs_own(scenario, monkeypatch):
    configure(monkeypatch, ceiling=0.2)
    result = scenario(call("bash", command=f"seq {n}0000 {n}2000") for n in range(1, 99))
    assert result["status"] == "out_of_budget" and "night" in result["reason"] and scenario.api.usd <= 0.2
    assert scenario.events("ended")[-1].limit == "nightly_cap"
