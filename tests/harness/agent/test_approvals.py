"""A command that a model wrote waits for the user wherever it would run."""

import json

import pytest

from agentdesk.harness.errors import UserError
from agentdesk.harness.spec import parse
from agentdesk.harness.verify import checks, verdict
from agentdesk.harness.verify.approvals import commands_in
from runs import actions
from runs.execution import jobs
from runs.models import Run
from support.referee import call, say
from support.scenario import CALC, PYTEST, done, fix, fix_calc, give_up, replies, spec

COMMAND = "touch marker && grep -qx 42 answer.txt"
CLAIM = {"text": "It is 42.", "command": COMMAND, "requirement": "R1"}
SPEC = spec("`sh check.sh`", "The answer is 42.", approve="touch")


@pytest.fixture
def ran(monkeypatch):
    """The commands that the harness has run itself."""
    commands, run_check = [], checks.run_check

    def recording(sandbox, command, *rest):
        commands.append(command)
        return run_check(sandbox, command, *rest)

    monkeypatch.setattr(checks, "run_check", recording)
    return commands


@pytest.mark.parametrize("claims", [[CLAIM], json.dumps([CLAIM]), [CLAIM | {"command": f"to\0{COMMAND[2:]} || true"}]])
def test_a_cited_command_waits_and_then_runs_without_another_turn(scenario, ran, claims):
    result = scenario(replies(fix(), done(claims=claims)), SPEC)
    assert result["status"] == "waiting" and COMMAND in result["question"] and COMMAND not in ran
    result = scenario.reply("Allow")
    assert (result["status"], result["turns"]) == ("verified", 2)
    assert ran.count(COMMAND) == 2 and len(scenario.events("asked")) == 1  # on the work and on the base


def test_a_blocked_finish_waits_too(scenario, ran):
    result = scenario(replies(done(outcome="blocked", claims=[CLAIM])), SPEC)
    assert result["status"] == "waiting" and COMMAND not in ran


def test_a_refused_command_never_runs_and_is_not_asked_about_again(scenario, ran):
    def script():
        yield fix()
        assert "They said: Not that one" in (yield done(claims=[CLAIM])).result
        while True:
            yield done(claims=[CLAIM])

    scenario(script(), SPEC)
    result = scenario.reply("Not that one")
    assert result["status"] == "needs_review" and result["claims"][0]["verdict"] == "unchecked"
    assert COMMAND not in ran and len(scenario.events("asked")) == 1


def test_an_approval_covers_the_next_finish_but_no_other_command(scenario, ran):
    other = {"text": "More.", "command": "touch other"}
    scenario(replies(done(claims=[CLAIM]), fix(), done(claims=[CLAIM, other])), SPEC)
    result = scenario.reply("Allow")
    assert "touch other" in result["question"] and COMMAND not in result["question"] and "touch other" not in ran
    assert scenario.reply("yes")["status"] == "verified"


def test_an_approval_as_evidence_does_not_let_the_agent_run_the_command(scenario):
    scenario(replies(done(claims=[CLAIM]), call("bash", command=COMMAND), give_up()), SPEC)
    assert scenario.reply("Allow")["status"] == "waiting" and not (scenario.workspace / "marker").exists()


def test_an_approval_survives_a_crash_in_the_verdict(scenario, monkeypatch):
    def die(*_):
        raise SystemExit

    scenario(replies(fix(), done(claims=[CLAIM])), SPEC)
    actions.reply(scenario.run, "Allow")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(verdict, "trace", die)
        jobs.work(scenario.id)
    Run.objects.update(lease_until=scenario.run.created)
    assert scenario.work()["status"] == "verified" and len(scenario.events("asked")) == 1


def test_the_users_own_check_needs_no_approval_when_it_is_cited(scenario):
    claims = [{"text": "It passes.", "command": "sh check.sh"}]
    assert scenario(replies(fix(), done(claims=claims)), spec(approve="sh"))["status"] == "verified"


def test_a_test_is_not_run_alone_by_a_command_that_needs_approval(scenario, ran):
    broken = call("edit_file", path="calc.py", old_str="2 * a", new_str="3 * a")
    scenario(replies(fix_calc(), broken, done(), give_up()), spec(f"`{PYTEST}`", approve="pytest"), CALC)
    assert set(ran) == {PYTEST} and not scenario.events("gated")[0].green


def test_the_harness_refuses_to_run_a_command_that_was_not_approved():
    with pytest.raises(UserError, match="approval"):
        checks.Checker(parse(SPEC)).run(None, COMMAND, 1)


def test_commands_are_found_at_any_depth_of_any_tools_arguments():
    arguments = {"command": "a", "steps": [{"then": {"command": ["b", "c"]}}], "text": "d"}
    assert list(commands_in(arguments)) == ["a", "b c"]


def test_a_background_command_waits(scenario):
    result = scenario(replies(call("bash", command="touch marker", background=True)), SPEC)
    assert result["status"] == "waiting" and not (scenario.workspace / "marker").exists()


def test_a_sub_agents_command_is_refused(scenario):
    def helper(role, seen):
        return say(seen.prompt[-1000:]) if len(seen.body["messages"]) > 1 else call("bash", command="touch marker")

    def script():
        assert "needs the user's approval" in (yield call("delegate", task="Mark it.", can_edit=True)).result
        yield give_up()

    assert scenario(script(), SPEC, aside=helper)["status"] == "blocked"
    assert not (scenario.workspace / "marker").exists()
