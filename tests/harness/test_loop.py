import threading
import time

import pytest

from agentdesk.harness.state.event_store import LeaseLost, RunTotals
from runs import actions
from runs.execution.event_store import EventStore
from runs.models import Run
from runs.queue import lease
from support.referee import Fault, Reply, call, calls, say
from support.repos import commit, git
from support.scenario import CALC, FILES, PYTEST, done, fix, fix_calc, give_up, replies, spec


def test_a_fix_arrives_as_one_commit_on_a_branch_and_the_checkout_is_untouched(scenario):
    result = scenario(replies(fix(), done()))
    assert (result["status"], result["branch"]) == ("verified", f"agentdesk/{scenario.id}-fix-the-answer")
    assert result["usd"] == pytest.approx(scenario.api.usd, abs=1e-5)
    assert scenario.delivered("answer.txt") == "42"
    assert git(scenario.repo, "log", "--format=%s", f"main..{result['branch']}") == "Fix the answer"
    assert git(scenario.repo, "status", "--porcelain", "--branch") == "## main"


def test_a_red_gate_goes_back_as_test_assertion_and_place(scenario):
    def script():
        seen = yield done()
        assert seen.errors == [True]
        for part in ("tests/test_calc.py::test_add", "-1 == 5", "tests/test_calc.py:5", "rerun:"):
            assert part in seen.result
        assert "test_double" not in seen.result
        yield calls(done(), fix_calc())

    assert scenario(script(), spec(f"`{PYTEST}`"), CALC)["status"] == "verified"
    assert scenario.changed() == ["calc.py"]


def test_a_gate_that_stays_red_ends_stuck_with_the_work_on_a_branch(scenario):
    result = scenario(replies(call("create_file", path="try.txt", content="x"), *[done()] * 9))
    assert (result["status"], scenario.changed()) == ("stuck", ["try.txt"])


@pytest.mark.parametrize("name", ["tests/test_calc.py::test_add", "test_add"])
def test_known_failures_may_remain(scenario, name):
    text = spec(f"`{PYTEST}`", known_failures=name)
    script = replies(call("edit_file", path="calc.py", old_str="2 * a", new_str="a + a"), done())
    assert scenario(script, text, CALC)["status"] == "verified"


def test_with_no_checks_a_run_is_never_verified(scenario):
    assert scenario(replies(fix(), done()), "Fix the answer.")["status"] == "needs_review"


def test_three_replies_with_no_call_are_a_finish_that_needs_review(scenario):
    def script():
        yield fix()
        assert "called no tool" in (yield say("Done, I think.")).prompt
        yield Reply()
        yield say("Yes, done.")

    result = scenario(script())
    assert (result["status"], result["summary"]) == ("needs_review", "Yes, done.")


def test_the_agent_is_told_the_repos_instructions_and_the_baseline(scenario):
    def script():
        seen = yield call("bash", command="true")
        assert seen.prompt.count("Use tabs.") == 1 and "FAILED tests/test_calc.py::test_add" in seen.prompt
        yield give_up()

    scenario(script(), spec(f"`{PYTEST}`"), CALC | {"AGENTS.md": "Use tabs.", "CLAUDE.md": "Use tabs."})


def test_a_broken_setup_fails_before_any_request_and_can_be_continued(scenario):
    result = scenario(replies(fix(), done()), spec(setup="echo no such package; false"))
    assert result["status"] == "failed" and "no such package" in result["reason"] and not scenario.api.log
    assert scenario.reply("Try again.")["status"] == "failed"


def test_what_setup_and_the_checks_leave_is_not_committed_even_with_a_cached_baseline(scenario):
    text = spec("`touch report.out; sh check.sh`", setup="mkdir deps && touch deps/lib")
    for cached in (False, True):
        assert scenario(replies(fix(), call("bash", command="touch report.out"), done()), text)["status"] == "verified"
        assert (scenario.changed(), scenario.events("baselined")[0].cached) == (["answer.txt"], cached)


def test_the_user_is_told_what_the_run_will_not_see(scenario):
    scenario.project()
    (scenario.repo / "answer.txt").write_text("draft\n")
    scenario(replies(fix(), done()))
    assert "answer.txt" in scenario.events("based")[0].warnings[0]
    assert (scenario.repo / "answer.txt").read_text() == "draft\n"


def test_the_turn_limit_holds(scenario):
    result = scenario(replies(*[call("bash", command=f"touch {n}") for n in range(9)]), spec(max_turns=3))
    assert (result["status"], result["turns"], scenario.changed()) == ("out_of_budget", 3, ["0", "1", "2"])


def test_errors_that_pile_up_end_the_run(scenario):
    assert scenario(replies(*[call(f"tool_{n}") for n in range(30)]))["status"] == "stuck"


def test_faults_and_broken_streams_are_retried_and_counted(scenario, monkeypatch):
    monkeypatch.setattr("agentdesk.harness.model.retry.FIRST_WAIT_S", 0.01)
    broken = [call("bash", command="touch never").but(breaks=how) for how in ("drop", "early", "overloaded")]
    result = scenario(replies(Fault(529, "overloaded_error"), *broken, fix(), done()))
    assert (result["status"], result["turns"], scenario.changed()) == ("verified", 2, ["answer.txt"])
    assert result["usd"] == pytest.approx(scenario.api.usd, rel=0.2)


def test_a_bad_key_fails_at_once_and_the_run_can_be_continued(scenario):
    result = scenario(replies(fix(), Fault(401, "authentication_error", "invalid x-api-key"), done()))
    assert (result["status"], scenario.delivered("answer.txt")) == ("failed", "42")
    assert scenario.reply("I fixed the key.")["status"] == "verified"


@pytest.mark.parametrize("stop_reason", ["pause_turn", "max_tokens", "stop_sequence", "something_new"])
def test_no_call_runs_on_another_stop_reason(scenario, stop_reason):
    assert scenario(replies(call("bash", command="touch no").but(stop_reason=stop_reason), fix(), done()))["turns"] == 3
    assert scenario.changed() == ["answer.txt"]


def test_no_call_of_a_refused_reply_runs(scenario):
    result = scenario(replies(fix(), call("bash", command="touch no").but(stop_reason="refusal")))
    assert (result["status"], scenario.changed()) == ("blocked", ["answer.txt"])


def test_a_message_steers_the_next_turn_and_another_continues_the_same_branch(scenario):
    def script():
        actions.reply(scenario.run, "Also add a note.")
        assert "Also add a note." in (yield fix()).prompt
        assert "And a second." in (yield done()).prompt
        yield call("create_file", path="note.txt", content="x")
        yield done()

    branch = scenario(script())["branch"]
    assert scenario.reply("And a second.")["branch"] == branch
    assert scenario.changed() == ["answer.txt", "note.txt"]


def test_a_cancel_interrupts_a_command_and_keeps_the_work(scenario):
    def script():
        yield fix()
        threading.Timer(0.3, actions.cancel, [scenario.run]).start()
        yield call("bash", command="sleep 60")

    started = time.monotonic()
    assert scenario(script())["status"] == "cancelled"
    assert time.monotonic() - started < 30 and scenario.delivered("answer.txt") == "42"


def test_a_queued_run_is_cancelled_with_no_worker(scenario):
    actions.cancel(scenario.queue())
    assert scenario.json["status"] == "cancelled"


def test_a_spec_is_frozen_into_its_run(scenario):
    run = scenario.queue()
    actions.save_spec(run.project, "Something else.", run.spec)
    assert scenario.run.task.checks == ("sh check.sh",)


def test_the_base_is_fetched_when_the_run_starts(scenario):
    scenario.serve(replies(fix(), done()))
    scenario.queue()
    newest = commit(scenario.repo, {"later.txt": "x"})
    scenario.work()
    assert scenario.run.base == newest


def test_only_the_newest_lease_can_write(scenario):
    run = scenario.queue(files=FILES)
    first = lease.claim(run.pk, lease.due())
    assert lease.claim(run.pk, lease.due()) is None
    assert lease.claim(run.pk, Run.objects.all())
    with pytest.raises(LeaseLost):
        EventStore(run, first).append([], RunTotals())
    assert not first.renew()
