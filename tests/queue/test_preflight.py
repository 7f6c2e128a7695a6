import pytest

from agentdesk.harness.errors import Problem
from night import CALC, PYTEST, done, fix, give_up, replies, spec
from referee import call
from repos import commit
from runs import actions, checkpoints, chores, known_failures, planning, preflight


def run_errands():
    while errand := chores.next_errand():
        errand()


def test_a_run_for_later_is_rehearsed_now_for_nothing(night, queue, clock):
    night.serve(replies(give_up()))
    commit(night.repo, CALC)
    run = queue(spec(f"`{PYTEST}`"), at="1am")
    chores.next_errand()()
    assert [check["name"] for check in night.json["preflight"]["checks"]] == ["key", "sandbox", "disk", "notifications"]
    run_errands()
    found = night.json
    assert (found["status"], found["usd"], found["preflight"]["text"]) == ("queued", 0, "Ready for tonight")
    assert found["preflight"]["failing"] == ["tests/test_calc.py::test_add"]
    assert known_failures.mark(run) and not night.json["preflight"]["failing"]
    planning.start(run)
    assert night.work()["preflight"] is None and night.events("baselined")[0].cached


def test_a_missing_key_and_a_broken_setup_both_show(night, queue, clock, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    queue(spec(setup="echo no such package; exit 3"), at="night")
    run_errands()
    found = night.json["preflight"]
    assert (found["status"], found["text"]) == ("broken", "Not ready: key, setup")
    assert "no such package" in found["checks"][-1]["text"]


def test_a_long_rehearsal_leaves_room_for_the_basics_and_an_orphan_expires(night, queue, clock):
    night.serve(replies())
    queue(at="night")
    chores.next_errand()()
    orphan = chores.next_errand()
    queue(at="night")
    chores.next_errand()()
    assert night.json["preflight"]["checks"] and not chores.next_errand()
    clock.skip(seconds=preflight.TERM.seconds + 1)
    run_errands()
    orphan()
    assert [len(row.checks) for row in preflight.Preflight.objects.all()] == [6, 6]


def test_a_run_goes_back_to_one_of_its_own_checkpoints(night):
    junk = call("create_file", path="junk.txt", content="x")
    night(replies(fix(), done(), junk, give_up(), give_up()))
    night.reply("Add junk.")
    assert night.changed() == ["answer.txt", "junk.txt"]
    with pytest.raises(Problem, match="no checkpoint"):
        actions.reply(night.run, "Back.", commit=night.run.base)
    night.reply("Without the junk.", commit=checkpoints.latest(night.run)[-1].commit[:8])
    assert night.changed() == ["answer.txt"]
