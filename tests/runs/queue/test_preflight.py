import pytest

from agentdesk.harness.errors import UserError
from runs import actions, claims
from runs.actions import planning
from runs.execution import preflight
from runs.projects import known_failures
from runs.report import checkpoints
from support.referee import call
from support.repos import commit
from support.scenario import CALC, PYTEST, done, fix, give_up, replies, spec
from support.tasks import claim_next, work_off


def test_a_run_for_later_gets_a_dry_run_now_for_nothing(scenario, queue, clock):
    scenario.serve(replies(give_up()))
    commit(scenario.repo, CALC)
    run = queue(spec(f"`{PYTEST}`"), at="1am")
    claim_next()()
    assert [check["name"] for check in scenario.json["preflight"]["checks"]] == [
        "key",
        "sandbox",
        "disk",
        "notifications",
    ]
    work_off()
    found = scenario.json
    assert (found["status"], found["usd"], found["preflight"]["text"]) == ("queued", 0, "Ready for tonight")
    assert found["preflight"]["failing"] == ["tests/test_calc.py::test_add"]
    assert known_failures.mark(run) and not scenario.json["preflight"]["failing"]
    planning.start(run)
    assert scenario.work()["preflight"] is None and scenario.events("baselined")[0].cached


def test_a_missing_key_and_a_broken_setup_both_show(scenario, queue, clock, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    queue(spec(setup="echo no such package; exit 3"), at="night")
    work_off()
    found = scenario.json["preflight"]
    assert (found["status"], found["text"]) == ("broken", "Not ready: key, setup")
    assert "no such package" in found["checks"][-1]["text"]


def test_a_long_dry_run_leaves_room_for_the_basics_and_an_orphan_expires(scenario, queue, clock):
    scenario.serve(replies())
    queue(at="night")
    claim_next()()
    orphan = claim_next()
    queue(at="night")
    claim_next()()
    assert scenario.json["preflight"]["checks"] and not claim_next("preflight")
    clock.skip(seconds=claims.TERM.seconds + 1)
    work_off()
    orphan()
    assert [len(row.checks) for row in preflight.Preflight.objects.all()] == [6, 6]


def test_a_run_goes_back_to_one_of_its_own_checkpoints(scenario):
    junk = call("create_file", path="junk.txt", content="x")
    scenario(replies(fix(), done(), junk, give_up(), give_up()))
    scenario.reply("Add junk.")
    assert scenario.changed() == ["answer.txt", "junk.txt"]
    with pytest.raises(UserError, match="no checkpoint"):
        actions.reply(scenario.run, "Back.", commit=scenario.run.base)
    scenario.reply("Without the junk.", commit=checkpoints.latest(scenario.run)[-1].commit[:8])
    assert scenario.changed() == ["answer.txt"]
