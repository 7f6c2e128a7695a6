import threading
import time

import pytest

from agentdesk.harness.journal import LeaseLost, Tally
from night import CALC, FILES, PYTEST, done, fix, fix_calc, give_up, replies, spec
from referee import Fault, Reply, call, calls, say
from repos import commit, git
from runs import actions, lease
from runs.journal import Journal
from runs.models import Run


def test_a_fix_arrives_as_one_commit_on_a_branch_and_the_checkout_is_untouched(night):
    result = night(replies(fix(), done()))
    assert (result["status"], result["branch"]) == ("verified", f"agentdesk/{night.id}-fix-the-answer")
    assert result["usd"] == pytest.approx(night.api.usd, abs=1e-5)
    assert night.delivered("answer.txt") == "42"
    assert git(night.repo, "log", "--format=%s", f"main..{result['branch']}") == "Fix the answer"
    assert git(night.repo, "status", "--porcelain", "--branch") == "## main"


def test_a_red_gate_goes_back_as_test_assertion_and_place(night):
    def script():
        seen = yield done()
        assert seen.errors == [True]
        for part in ("tests/test_calc.py::test_add", "-1 == 5", "tests/test_calc.py:5", "rerun:"):
            assert part in seen.result
        assert "test_double" not in seen.result
        yield calls(done(), fix_calc())

    assert night(script(), spec(f"`{PYTEST}`"), CALC)["status"] == "verified"
    assert night.changed() == ["calc.py"]


def test_a_gate_that_stays_red_ends_stuck_with_the_work_on_a_branch(night):
    result = night(replies(call("create_file", path="try.txt", content="x"), *[done()] * 9))
    assert (result["status"], night.changed()) == ("stuck", ["try.txt"])


@pytest.mark.parametrize("name", ["tests/test_calc.py::test_add", "test_add"])
def test_known_failures_may_remain(night, name):
    text = spec(f"`{PYTEST}`", known_failures=name)
    script = replies(call("edit_file", path="calc.py", old_str="2 * a", new_str="a + a"), done())
    assert night(script, text, CALC)["status"] == "verified"


def test_with_no_checks_a_run_is_never_verified(night):
    assert night(replies(fix(), done()), "Fix the answer.")["status"] == "needs_review"


def test_three_replies_with_no_call_are_a_finish_that_needs_review(night):
    def script():
        yield fix()
        assert "called no tool" in (yield say("Done, I think.")).prompt
        yield Reply()
        yield say("Yes, done.")

    result = night(script())
    assert (result["status"], result["summary"]) == ("needs_review", "Yes, done.")


def test_the_agent_is_told_the_repos_instructions_and_the_baseline(night):
    def script():
        seen = yield call("bash", command="true")
        assert seen.prompt.count("Use tabs.") == 1 and "FAILED tests/test_calc.py::test_add" in seen.prompt
        yield give_up()

    night(script(), spec(f"`{PYTEST}`"), CALC | {"AGENTS.md": "Use tabs.", "CLAUDE.md": "Use tabs."})


def test_a_broken_setup_fails_before_any_request_and_can_be_continued(night):
    result = night(replies(fix(), done()), spec(setup="echo no such package; false"))
    assert result["status"] == "failed" and "no such package" in result["reason"] and not night.api.log
    assert night.reply("Try again.")["status"] == "failed"


def test_what_setup_and_the_checks_leave_is_not_committed_even_with_a_cached_baseline(night):
    text = spec("`touch report.out; sh check.sh`", setup="mkdir deps && touch deps/lib")
    for cached in (False, True):
        assert night(replies(fix(), call("bash", command="touch report.out"), done()), text)["status"] == "verified"
        assert (night.changed(), night.events("baselined")[0].cached) == (["answer.txt"], cached)


def test_the_user_is_told_what_the_run_will_not_see(night):
    night.project()
    (night.repo / "answer.txt").write_text("draft\n")
    night(replies(fix(), done()))
    assert "answer.txt" in night.events("based")[0].warnings[0]
    assert (night.repo / "answer.txt").read_text() == "draft\n"


def test_the_turn_limit_holds(night):
    result = night(replies(*[call("bash", command=f"touch {n}") for n in range(9)]), spec(max_turns=3))
    assert (result["status"], result["turns"], night.changed()) == ("out_of_budget", 3, ["0", "1", "2"])


def test_errors_that_pile_up_end_the_run(night):
    assert night(replies(*[call(f"tool_{n}") for n in range(30)]))["status"] == "stuck"


def test_faults_and_broken_streams_are_retried_and_counted(night, monkeypatch):
    monkeypatch.setattr("agentdesk.harness.model.retry.FIRST_WAIT_S", 0.01)
    broken = [call("bash", command="touch never").but(breaks=how) for how in ("drop", "early", "overloaded")]
    result = night(replies(Fault(529, "overloaded_error"), *broken, fix(), done()))
    assert (result["status"], result["turns"], night.changed()) == ("verified", 2, ["answer.txt"])
    assert result["usd"] == pytest.approx(night.api.usd, rel=0.2)


def test_a_bad_key_fails_at_once_and_the_run_can_be_continued(night):
    result = night(replies(fix(), Fault(401, "authentication_error", "invalid x-api-key"), done()))
    assert (result["status"], night.delivered("answer.txt")) == ("failed", "42")
    assert night.reply("I mended the key.")["status"] == "verified"


@pytest.mark.parametrize("stop_reason", ["pause_turn", "max_tokens", "stop_sequence", "something_new"])
def test_no_call_runs_on_another_stop_reason(night, stop_reason):
    assert night(replies(call("bash", command="touch no").but(stop_reason=stop_reason), fix(), done()))["turns"] == 3
    assert night.changed() == ["answer.txt"]


def test_no_call_of_a_refused_reply_runs(night):
    result = night(replies(fix(), call("bash", command="touch no").but(stop_reason="refusal")))
    assert (result["status"], night.changed()) == ("blocked", ["answer.txt"])


def test_a_message_steers_the_next_turn_and_another_continues_the_same_branch(night):
    def script():
        actions.reply(night.run, "Also add a note.")
        assert "Also add a note." in (yield fix()).prompt
        assert "And a second." in (yield done()).prompt
        yield call("create_file", path="note.txt", content="x")
        yield done()

    branch = night(script())["branch"]
    assert night.reply("And a second.")["branch"] == branch
    assert night.changed() == ["answer.txt", "note.txt"]


def test_a_cancel_interrupts_a_command_and_keeps_the_work(night):
    def script():
        yield fix()
        threading.Timer(0.3, actions.cancel, [night.run]).start()
        yield call("bash", command="sleep 60")

    started = time.monotonic()
    assert night(script())["status"] == "cancelled"
    assert time.monotonic() - started < 30 and night.delivered("answer.txt") == "42"


def test_a_queued_run_is_cancelled_with_no_worker(night):
    actions.cancel(night.queue())
    assert night.json["status"] == "cancelled"


def test_a_spec_is_frozen_into_its_run(night):
    run = night.queue()
    actions.save_spec(run.project, "Something else.", run.spec)
    assert night.run.task.checks == ("sh check.sh",)


def test_the_base_is_fetched_when_the_run_starts(night):
    night.serve(replies(fix(), done()))
    night.queue()
    newest = commit(night.repo, {"later.txt": "x"})
    night.work()
    assert night.run.base == newest


def test_only_the_newest_lease_can_write(night):
    run = night.queue(files=FILES)
    first = lease.claim(run.pk, lease.due())
    assert lease.claim(run.pk, lease.due()) is None
    assert lease.claim(run.pk, Run.objects.all())
    with pytest.raises(LeaseLost):
        Journal(run, first).append([], Tally())
    assert not first.renew()
