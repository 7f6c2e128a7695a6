import itertools

import pytest

from agentdesk.harness.errors import UserError
from agentdesk.harness.spec.options import read_options
from runs import actions
from runs.execution import jobs
from support.referee import call, calls, say
from support.scenario import done, fix, give_up, replies, spec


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
def test_the_dollar_cap_holds_and_leaves_enough_for_a_handoff(scenario, cap):
    result = scenario(handoff(), spec(max_usd=cap))
    assert (result["status"], result["summary"]) == ("out_of_budget", "Half done. Next: the rest.")
    assert cap / 4 < scenario.api.usd <= cap and f"${cap:.2f}" in result["reason"]


def test_a_small_cap_is_still_usable_because_max_tokens_shrinks(scenario):
    def script():
        assert 500 < (yield fix()).body["max_tokens"] < 4000
        yield done()

    assert scenario(script(), spec(max_usd=0.08))["status"] == "verified"


def test_the_agent_is_warned_before_its_last_turn(scenario):
    def script():
        for n in range(1, 11):
            seen = yield call("bash", command=f"touch {n}")
            assert ("Most of the budget" in seen.prompt, "last turn" in seen.prompt) == (n >= 8, n >= 9)

    assert scenario(script(), spec(max_turns=10))["turns"] == 10


def test_the_token_limit_holds(scenario):
    assert "30,000 tokens" in scenario(handoff(), spec(max_tokens=30_000))["reason"]
    assert scenario.run.prompt_tokens + scenario.run.output_tokens <= 30_000


def test_a_command_cannot_outlast_the_minutes(scenario):
    result = scenario(replies(call("bash", command="sleep 100"), give_up()), spec(max_minutes=0.04))
    assert result["status"] == "out_of_budget" and "minutes" in result["reason"] and scenario.run.seconds < 10


def test_broken_streams_are_counted_against_the_cap(scenario, monkeypatch):
    monkeypatch.setattr("agentdesk.harness.agent.model_call.backoff", lambda *_: 0)
    broken = (say("word " * 400).but(breaks="drop") for _ in range(999))
    assert scenario(broken, spec(max_usd=0.1))["status"] == "out_of_budget"
    assert scenario.run.usd <= 0.1


def test_five_parallel_requests_cannot_share_the_same_money_and_a_restart_keeps_the_total(scenario):
    def dear(role, seen):
        return say("word" * min(4000, seen.body["max_tokens"] - 10)).but(delay_s=0.05)  # $0.08

    five = calls(*[call("delegate", task=f"Look at {n}.") for n in range(5)])
    assert scenario(replies(five, give_up()), spec(max_usd=0.2), aside=dear)["usd"] == pytest.approx(
        scenario.api.usd, abs=1e-5
    )
    assert 0.08 < scenario.api.usd <= 0.2
    assert scenario.reply("Go on.", usd=0.01)["usd"] == pytest.approx(scenario.api.usd, abs=1e-5)
    assert scenario.api.usd <= 0.21


def test_a_request_that_a_crash_hid_is_counted(scenario, monkeypatch):
    scenario.serve(replies(fix(), done()))
    scenario.queue()
    with monkeypatch.context() as patch:
        patch.setattr("agentdesk.harness.agent.model_call.response_event", lambda *_: exit())
        with pytest.raises(SystemExit):
            jobs.work(scenario.id)
    type(scenario.run).objects.update(lease_until=None)
    assert scenario.work()["usd"] > scenario.api.usd - 0.001


@pytest.mark.parametrize(("name", "size"), [("usd", 0.1), ("turns", 3), ("tokens", 30_000)])
def test_a_run_that_ran_out_goes_on_only_with_an_amount_and_no_other_limit_rises(scenario, name, size):
    def script():
        yield from handoff()
        yield fix()
        yield done()

    before = scenario(script(), spec(**{f"max_{name}": size}))
    assert before["status"] == "out_of_budget"
    with pytest.raises(UserError, match=f"--{name} {size}$"):
        scenario.reply("Why did you stop?")
    after = scenario.reply("Go on.", **{name: 3 * size})
    assert (after["status"], after["limits"]) == ("verified", before["limits"] | {name: 4 * size})


def test_more_budget_reaches_a_running_run(scenario):
    def script():
        actions.reply(scenario.run, "Take more.", usd=5)
        assert (yield fix()).body["max_tokens"] == 64_000
        yield done()

    scenario(script(), spec(max_usd=0.1))


def test_an_unknown_model_is_not_free_unless_the_user_says_so(scenario):
    result = scenario(replies(fix(), done()), spec(model="local-7b"))
    assert result["usd"] > scenario.api.usd and [alert["kind"] for alert in result["alerts"]] == ["price"]
    result = scenario(replies(fix(), done()), spec(model="local-7b", price=0))
    assert (result["status"], result["usd"], result["alerts"]) == ("verified", 0, [])


@pytest.mark.parametrize("typed", ["3/15", "$3 / $15", "[3, 15]", "3, 15"])
def test_a_price_is_read_as_people_type_it(typed):
    assert list(read_options(f"price: {typed}")["price"]) == [3, 15]
