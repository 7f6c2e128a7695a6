import itertools

import pytest

from agentdesk.harness.errors import Problem
from agentdesk.harness.options import read_options
from night import done, fix, give_up, replies, spec
from referee import call, calls, say
from runs import actions, jobs


def work(lines=1500):
    for n in itertools.count(1):
        seen = yield call("bash", command=f"seq {n}0000 {n * 10000 + lines}")
        if "last turn" in seen.prompt:
            assert "Most of the budget" in seen.prompt or n < 9
            return


def handoff():
    yield from work()
    yield call("finish", outcome="blocked", summary="Half done. Next: the rest.")


@pytest.mark.parametrize("cap", [0.05, 0.3, 1.5])
def test_the_dollar_cap_holds_and_leaves_enough_for_a_handoff(night, cap):
    result = night(handoff(), spec(max_usd=cap))
    assert (result["status"], result["summary"]) == ("out_of_budget", "Half done. Next: the rest.")
    assert cap / 4 < night.api.usd <= cap and f"${cap:.2f}" in result["reason"]


def test_a_small_cap_is_still_usable_because_max_tokens_shrinks(night):
    def script():
        assert 500 < (yield fix()).body["max_tokens"] < 4000
        yield done()

    assert night(script(), spec(max_usd=0.08))["status"] == "verified"


def test_the_agent_is_warned_before_its_last_turn(night):
    def script():
        for n in range(1, 11):
            seen = yield call("bash", command=f"touch {n}")
            assert ("Most of the budget" in seen.prompt, "last turn" in seen.prompt) == (n >= 8, n >= 9)

    assert night(script(), spec(max_turns=10))["turns"] == 10


def test_the_token_limit_holds(night):
    assert "30,000 tokens" in night(handoff(), spec(max_tokens=30_000))["reason"]
    assert night.run.prompt_tokens + night.run.output_tokens <= 30_000


def test_a_command_cannot_outlast_the_minutes(night):
    result = night(replies(call("bash", command="sleep 100"), give_up()), spec(max_minutes=0.04))
    assert result["status"] == "out_of_budget" and "minutes" in result["reason"] and night.run.seconds < 10


def test_broken_streams_are_counted_against_the_cap(night, monkeypatch):
    monkeypatch.setattr("agentdesk.harness.request.backoff", lambda *_: 0)
    broken = (say("word " * 400).but(breaks="drop") for _ in range(999))
    assert night(broken, spec(max_usd=0.1))["status"] == "out_of_budget"
    assert night.run.usd <= 0.1


def test_five_parallel_requests_cannot_share_the_same_money_and_a_restart_keeps_the_total(night):
    def dear(role, seen):
        return say("word" * min(4000, seen.body["max_tokens"] - 10)).but(delay_s=0.05)  # $0.08

    five = calls(*[call("delegate", task=f"Look at {n}.") for n in range(5)])
    assert night(replies(five, give_up()), spec(max_usd=0.2), aside=dear)["usd"] == pytest.approx(
        night.api.usd, abs=1e-5
    )
    assert 0.08 < night.api.usd <= 0.2
    assert night.reply("Go on.", usd=0.01)["usd"] == pytest.approx(night.api.usd, abs=1e-5)
    assert night.api.usd <= 0.21


def test_a_request_that_a_crash_hid_is_counted(night, monkeypatch):
    night.serve(replies(fix(), done()))
    night.queue()
    with monkeypatch.context() as patch:
        patch.setattr("agentdesk.harness.request.replied", lambda *_: exit())
        with pytest.raises(SystemExit):
            jobs.work(night.id)
    type(night.run).objects.update(lease_until=None)
    assert night.work()["usd"] > night.api.usd - 0.001


@pytest.mark.parametrize(("name", "size"), [("usd", 0.1), ("turns", 3), ("tokens", 30_000)])
def test_a_run_that_ran_out_goes_on_only_with_an_amount_and_no_other_limit_rises(night, name, size):
    def script():
        yield from handoff()
        yield fix()
        yield done()

    before = night(script(), spec(**{f"max_{name}": size}))
    assert before["status"] == "out_of_budget"
    with pytest.raises(Problem, match=f"--{name} {size}$"):
        night.reply("Why did you stop?")
    after = night.reply("Go on.", **{name: 3 * size})
    assert (after["status"], after["limits"]) == ("verified", before["limits"] | {name: 4 * size})


def test_more_budget_reaches_a_running_run(night):
    def script():
        actions.reply(night.run, "Take more.", usd=5)
        assert (yield fix()).body["max_tokens"] == 64_000
        yield done()

    night(script(), spec(max_usd=0.1))


def test_an_unknown_model_is_not_free_unless_the_user_says_so(night):
    result = night(replies(fix(), done()), spec(model="local-7b"))
    assert result["usd"] > night.api.usd and [alert["kind"] for alert in result["alerts"]] == ["price"]
    result = night(replies(fix(), done()), spec(model="local-7b", price=0))
    assert (result["status"], result["usd"], result["alerts"]) == ("verified", 0, [])


@pytest.mark.parametrize("typed", ["3/15", "$3 / $15", "[3, 15]", "3, 15"])
def test_a_price_is_read_as_people_type_it(typed):
    assert list(read_options(f"price: {typed}")["price"]) == [3, 15]
