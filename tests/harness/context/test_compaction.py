import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentdesk.harness import events as ev
from agentdesk.harness.context.compaction import history
from agentdesk.harness.events.usage import Usage
from agentdesk.harness.state.conversation import Conversation
from runs import actions
from support.referee import Fault, Reply, call, calls, rules, say
from support.referee.prompt import chain, flatten
from support.scenario import done, fix, give_up, replies, spec

SMALL = 8192


def noise(n, lines=400):
    return call("bash", command=f"seq {n}0000 {n * 10000 + lines}")


def until_compacted(times=1):
    for n in range(1, 200):
        seen = yield noise(n)
        if seen.compacted and not (times := times - 1):
            return seen
    raise AssertionError("never compacted")


@pytest.mark.parametrize("window", [SMALL, 40_000, 1_000_000])
def test_a_context_is_compacted_before_it_is_too_long(scenario, window):
    def script():
        for n in range(1, 100):
            if (seen := (yield noise(n, 3000))).compacted:
                break
        assert "Work so far" in seen.prompt and len(seen.body["messages"]) == 1
        yield fix()
        yield done()

    result = scenario(script(), window=window)
    largest = max(exchange.prompt_tokens for exchange in scenario.api.log)
    assert (result["status"], result["compactions"]) == ("verified", 1)
    assert 0.8 * min(80_000, 0.7 * window) < largest <= min(86_000, window)


def test_the_summary_is_asked_for_on_the_warm_cache(scenario):
    scenario(until_compacted(), window=20_000)
    [summary] = [reply for reply in scenario.events("replied") if reply.role == "compaction"]
    assert summary.usage.cache_read > 0.85 * summary.usage.prompt


@pytest.mark.parametrize("junk", [say("lol"), Reply(), call("bash", command="ls"), Fault(400, "invalid_request_error")])
def test_what_matters_survives_three_useless_summaries_word_for_word(scenario, junk):
    words = ["Fix the answer", "Use tabs, «always».", "Blue or green?", "Green, I said.", "Write it", "Port is 8123"]

    def script():
        actions.reply(scenario.run, words[1])
        yield calls(
            call("todo", items=[{"text": words[4], "status": "pending"}]), call("notes", append=words[5]), fix()
        )
        yield call("ask", question=words[2])
        seen = yield from until_compacted(3)
        assert [word for word in words if word not in seen.prompt] == []
        assert "answer.txt +1 -1" in seen.prompt and "bash seq" in seen.prompt
        yield done()

    scenario(script(), window=SMALL, aside=lambda role, _: junk if role == "compaction" else say("No findings."))
    assert scenario.reply(words[3])["status"] == "verified"


def test_a_summariser_that_is_down_is_given_up_on(scenario, monkeypatch):
    monkeypatch.setattr("agentdesk.harness.model.retry.FIRST_WAIT_S", 0.01)
    assert scenario(until_compacted(), window=SMALL, aside=lambda *_: Fault(500))["compactions"] == 1
    assert len(scenario.events("request_failed")) == 3


def test_an_overflow_compacts_and_teaches_the_real_window(scenario):
    def script():
        yield from until_compacted(3)
        yield fix()
        yield done()

    scenario.expects_refusals = True
    assert scenario(script(), spec(context_window=200_000), window=12_000)["status"] == "verified"
    assert len(scenario.api.refusals) == 1 and [o.window for o in scenario.events("opened")[-2:]] == [12_000] * 2
    assert all(closed.summary for closed in scenario.events("summarised"))


def test_a_reply_that_fills_the_window_compacts(scenario):
    full = say("and so").but(stop_reason="model_context_window_exceeded")
    result = scenario(replies(noise(1), noise(2), full, fix(), done()))
    assert (result["status"], result["compactions"]) == ("verified", 1)


def test_many_calls_at_once_share_the_room_that_is_left(scenario):
    assert scenario(replies(calls(*map(noise, range(1, 21))), fix(), done()), window=SMALL)["status"] == "verified"


def test_a_context_that_is_full_again_at_once_stops_and_says_why(scenario):
    huge = [call("create_file", path=f"{n}.txt", content="word " * 4000) for n in range(9)]
    result = scenario(replies(*huge), window=SMALL)
    assert result["status"] == "stuck" and "full again" in result["reason"] and result["compactions"] <= 3


def test_fixed_parts_that_fill_half_the_window_are_refused_before_any_request(scenario):
    result = scenario(replies(done()), spec() + "\nword" * 3000, window=SMALL)
    assert result["status"] == "failed" and "half" in result["reason"] and not scenario.api.log


def test_each_request_extends_the_one_before_while_the_notes_change(scenario):
    def plain(seen):
        body = json.loads(json.dumps(seen.body).replace(', "cache_control": {"type": "ephemeral"}', ""))
        return [body["system"], body["tools"], *body["messages"]]

    def script():
        before = []
        for n in range(20):
            now = plain((yield calls(call("notes", append=f"Fact {n}"), noise(n + 1, 1))))
            assert now[: len(before)] == before
            before = now
        yield give_up()

    assert scenario(script())["turns"] == 21


STEP = st.tuples(
    st.integers(0, 4),  # calls
    st.sampled_from(["", " ", "Some words."]),
    st.sampled_from(["tool_use", "end_turn", "max_tokens", "refusal", "model_context_window_exceeded"]),
    st.integers(-1, 4),  # before which result the user writes
    st.integers(0, 3000),  # characters of each result
    st.booleans(),  # compacted after it
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(STEP, max_size=12), st.booleans())
def test_any_history_compacted_anywhere_gives_a_legal_request(steps, overflowed):
    conversation, opened = Conversation(), ev.ContextOpened("main", "m", 8192, 100, "Work.", (), "The task.")
    agent = type("Agent", (), {"conversation": conversation, "opened": opened})

    def check(messages):
        body = {"model": "m", "max_tokens": 1, "system": opened.system, "messages": messages}
        rules.check(body, positions := flatten(body), 10**9)
        return positions[-1].binding

    conversation.apply(opened)
    for turn, (count, text, stop, written, size, compacted) in enumerate(steps):
        thinking = {"type": "thinking", "thinking": "", "signature": chain(check(conversation.messages), "")}
        uses = [{"type": "tool_use", "id": f"c{turn}-{n}", "name": "bash", "input": {}} for n in range(count)]
        conversation.apply(
            ev.ModelResponse("main", "m", [thinking, {"type": "text", "text": text}, *uses], stop, Usage(), 0)
        )
        for n, id in enumerate(reversed(list(conversation.open_calls))):
            if n == written:
                conversation.apply(ev.Message("Hello.", inbox_id=1))
            conversation.apply(ev.ToolResult(id, "bash", "", "x" * (size + 1)))
        if conversation.quiet_replies or conversation.cut_offs:
            conversation.apply(ev.Message("Go on."))
        if compacted:
            conversation.overflow = "too long" * overflowed
            check(history(agent) or conversation.messages)
            conversation.apply(ev.ContextCompacted("", "", conversation.tokens))
            conversation.apply(opened)
    check(conversation.messages)
