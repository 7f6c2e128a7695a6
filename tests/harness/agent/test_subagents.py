import time

import pytest

from agentdesk.harness.tools.delegate import MAX_SUBAGENTS, MAX_SUMMARY
from support.referee import Fault, call, calls, say
from support.scenario import done, fix, give_up, replies, spec


def subagents(play):
    return lambda role, seen: play(seen) if role == "subagent" else say("No findings.")


def first_turn(seen):
    return len(seen.body["messages"]) == 1


def test_a_subagent_has_a_fresh_context_reads_only_and_hands_back_a_bounded_summary(scenario):
    def play(seen):
        assert "Fix the answer" not in seen.prompt and seen.body["model"] == "claude-haiku-5-5"
        if first_turn(seen):
            return calls(call("read_file", path="answer.txt"), fix(), call("bash", command="touch no"))
        return say(("It holds 41. " if "1\t41" in seen.prompt else "") + "More. " * 5000)

    def script():
        seen = yield call("delegate", task="What is the answer?")
        assert seen.result.startswith("It holds 41.") and len(seen.result) <= MAX_SUMMARY
        yield give_up()

    scenario(script(), spec(subagent_model="claude-haiku-5-5"), aside=subagents(play))
    assert scenario.changed() == [] and scenario.run.turns == 4


def test_a_subagent_that_can_edit_does(scenario):
    script = replies(call("delegate", task="Fix it.", can_edit=True), done())
    assert scenario(script, aside=subagents(lambda s: fix() if first_turn(s) else say("Done.")))["status"] == "verified"


@pytest.mark.parametrize("can_edit", [False, True])
def test_only_subagents_that_read_run_side_by_side(scenario, can_edit):
    three = calls(*[call("delegate", task=f"Part {n}.", can_edit=can_edit) for n in range(3)])
    scenario(replies(three, give_up()), aside=subagents(lambda _: say("Seen.").but(delay_s=0.4)))
    theirs = [exchange for exchange in scenario.api.log if exchange.role == "subagent"]
    assert (max(e.arrived for e in theirs) < min(e.answered for e in theirs)) != can_edit


def test_when_every_agent_asks_for_five_the_caps_hold_and_spend_rolls_up(scenario):
    five = calls(*[call("delegate", task=f"Part {n}.") for n in range(5)])
    result = scenario(replies(five, give_up()), aside=subagents(lambda s: five if first_turn(s) else say("Seen.")))
    parents = {row.agent: row.event.parent for row in scenario.run.events.filter(kind="assigned")}
    assert len(parents) == MAX_SUBAGENTS and all(parents.get(parent, "main") == "main" for parent in parents.values())
    assert result["usd"] == pytest.approx(scenario.api.usd, abs=1e-5)


def test_a_reader_cannot_get_a_writer(scenario):
    def play(seen):
        return call("delegate", task="Fix it.", can_edit=True) if first_turn(seen) else say(seen.prompt[-60:])

    def script():
        assert "only read" in (yield call("delegate", task="Look.")).result
        yield give_up()

    scenario(script(), aside=subagents(play))


@pytest.mark.parametrize(
    ("play", "words"),
    [
        (lambda _: Fault(404, "not_found_error", "No such model"), "No such model"),
        (lambda _: call("search", pattern=str(time.monotonic())), "60 turns"),
    ],
)
def test_a_subagent_that_fails_or_never_ends_is_an_observation(scenario, play, words):
    def script():
        seen = yield call("delegate", task="Look.")
        assert seen.errors == [True] and words in seen.result
        yield fix()
        yield done()

    assert scenario(script(), aside=subagents(play))["status"] == "verified"
