"""Whole runs against the hosted API's rules on output limits, refusals, progress notes, tool input and errors."""

import json
import threading

import pytest
from msgspec.structs import replace

from agentdesk.harness import events as ev
from agentdesk.harness.errors import UserError
from agentdesk.harness.state.conversation import estimate
from agentdesk.ops import doctor
from support.referee import Fault, call, calls, say
from support.referee.prompt import count
from support.scenario import done, fix, replies, spec

OPUS, SONNET = "claude-opus-5-6", "claude-sonnet-5-6"
REFUSAL = say("I will").but(stop_reason="refusal")
ENDLESS = done().but(thinks=10**6)


def sent(scenario, role="main"):
    return [exchange for exchange in scenario.api.log if exchange.role == role]


@pytest.mark.parametrize(
    ("options", "limit"),
    [
        ({}, 64_000),
        ({"context_window": 200_000}, 64_000),
        ({"max_output_tokens": 8000}, 8000),
        ({"max_output_tokens": 500_000}, 128_000),
    ],
)
def test_the_output_limit_is_the_options_within_the_models(scenario, options, limit):
    assert scenario(replies(fix(), done()), spec(**options))["status"] == "verified"
    assert {exchange.max_tokens for exchange in scenario.api.log} == {limit}


@pytest.mark.parametrize(("usd", "least"), [(15, 64_000), (2, 8000)])
def test_five_sub_agents_ask_at_once_with_room_to_think(scenario, usd, least):
    def aside(role, seen):
        if role == "subagent":
            scenario.api.lock.release()
            try:
                together.wait(20)
            finally:
                scenario.api.lock.acquire()
        return say("Nothing.")

    together = threading.Barrier(5)
    script = replies(calls(*[call("delegate", task=f"Look at {n}.") for n in range(5)]), fix(), done())
    assert scenario(script, spec(max_usd=usd), aside=aside)["status"] == "verified"
    assert not together.broken and min(exchange.max_tokens for exchange in sent(scenario, "subagent")) >= least


def test_a_sub_agent_whose_share_cut_it_off_gets_more(scenario):
    def aside(role, seen):
        return say("Found it.").but(thinks=25_000 * (role == "subagent"))

    def script():
        assert "Found it." in (yield call("delegate", task="Think hard.")).result
        yield fix()
        yield done()

    assert scenario(script(), spec(max_usd=2), aside=aside)["usd"] <= 2
    first, second = sent(scenario, "subagent")
    assert first.max_tokens < 25_000 < second.max_tokens


@pytest.mark.parametrize("cut", [ENDLESS, say("So").but(stop_reason="max_tokens"), fix().but(stop_reason="max_tokens")])
def test_replies_that_are_cut_off_are_never_done(scenario, cut):
    result = scenario(replies(fix(), cut, cut, cut))
    assert (result["status"], result["turns"], scenario.events("finished")) == ("stuck", 4, [])
    assert "`max_output_tokens`" in result["reason"] and scenario.delivered("answer.txt") == "42"


def test_a_cut_off_does_not_count_as_a_reply_that_chose_to_stop(scenario):
    result = scenario(replies(say("Hm."), say("Hm!"), ENDLESS, fix(), ENDLESS, ENDLESS, say("Now the rest."), done()))
    assert (result["status"], result["summary"]) == ("verified", "Fixed it.")


def test_a_refused_conversation_goes_to_the_fallback_and_stays_there(scenario, monkeypatch):
    monkeypatch.setattr("agentdesk.harness.model.retry.FIRST_WAIT_S", 0.01)
    script = replies(fix(), REFUSAL, *[Fault(529, "overloaded_error")] * 2, call("bash", command="true"), done())
    result = scenario(script, spec(fallback_model=SONNET))
    assert [exchange.model for exchange in sent(scenario)] == [OPUS] * 2 + [SONNET] * 4
    assert result["status"] == "verified" and f"refused to go on (cyber), so {SONNET}" in result["alerts"][0]["text"]


@pytest.mark.parametrize(("fallback", "asked"), [("", [OPUS]), (OPUS, [OPUS]), (SONNET, [OPUS, SONNET])])
def test_with_no_model_left_a_refusal_ends_the_run_and_a_reply_starts_a_fresh_context(scenario, fallback, asked):
    def script():
        yield fix()
        for _ in asked:
            seen = yield REFUSAL
        assert len(seen.body["messages"]) == 1 and "It is my own server." in seen.prompt
        yield done()

    result = scenario(script(), spec(fallback_model=fallback))
    assert [exchange.model for exchange in sent(scenario)[1:]] == asked
    assert result["status"] == "blocked" and "(cyber)" in result["reason"] and "`fallback_model`" in result["reason"]
    assert scenario.reply("It is my own server.")["status"] == "verified"


def test_a_refused_review_goes_to_the_fallback(scenario):
    def aside(role, seen):
        return REFUSAL if seen.body["model"] == OPUS else say("No findings.")

    assert scenario(replies(fix(), done()), spec(fallback_model=SONNET), aside=aside)["status"] == "verified"
    assert [exchange.model for exchange in sent(scenario, "reviewer")] == [OPUS, SONNET]


def test_progress_notes_are_streamed_and_stored_but_are_not_the_answer(scenario, monkeypatch):
    streamed = []
    monkeypatch.setattr("runs.bus.publish", lambda pk, text="": streamed.append(text))
    scenario(replies(fix().but(note="It is off by one.", text="Editing."), done()))
    reply = scenario.events("replied")[0]
    assert "".join(streamed) == reply.shown == "It is off by one.\n\nEditing."
    assert reply.text == "Editing."


def test_a_secret_in_a_progress_note_is_neither_streamed_nor_stored(scenario, monkeypatch):
    streamed, value = [], "correct-horse-battery"
    monkeypatch.setattr("runs.bus.publish", lambda pk, text="": streamed.append(text))
    monkeypatch.setenv("DB_PASSWORD", value)
    scenario.expects_refusals = True  # masked thinking no longer fits its signature, and is then left out
    result = scenario(replies(fix().but(note=f"It is {value} here."), done()), spec(env="DB_PASSWORD"))
    assert "".join(streamed) == "It is [masked:DB_PASSWORD] here."
    assert result["status"] == "verified" and not scenario.run.events.filter(data__contains=value)


def test_a_long_write_that_breaks_off_is_booked_for_what_it_had_sent(scenario, monkeypatch):
    monkeypatch.setattr("agentdesk.harness.model.retry.FIRST_WAIT_S", 0.01)
    write = call("create_file", path="big.txt", content="x" * 50_000).but(breaks="drop")
    scenario(replies(write, fix(), done()), chars_per_token=2.5)
    assert 10_000 <= scenario.events("request_failed")[0].usage.output < 12_000


def test_a_call_that_is_not_json_goes_back_to_the_model_and_its_neighbour_runs(scenario):
    def script():
        seen = yield calls(fix(), call("create_file", path="a.txt", content="x" * 50)).but(breaks="malformed")
        assert seen.errors == [False, True] and "not a valid JSON object" in seen.results[1]
        yield done()

    assert scenario(script())["status"] == "verified" and scenario.changed() == ["answer.txt"]


def test_a_context_that_was_stored_without_eager_tools_is_sent_as_stored(scenario, monkeypatch):
    def before_eager_input(*fields):
        event = opened(*fields)
        tools = [{key: tool[key] for key in tool if key != "eager_input_streaming"} for tool in event.tools]
        return replace(event, tools=tuple(tools))

    def script():
        yield fix()
        seen = yield call("ask", question="Go on?")
        assert seen.body["tools"] == list(scenario.events("opened")[0].tools) and "eager" not in json.dumps(seen.body)
        yield done()

    opened = ev.ContextOpened
    with monkeypatch.context() as patch:
        patch.setattr(
            "agentdesk.harness.context.opening.ev",
            type("Events", (), {**vars(ev), "ContextOpened": before_eager_input}),
        )
        assert scenario(script())["status"] == "waiting"
    assert scenario.reply("Yes.")["status"] == "verified"


def test_a_key_that_needs_a_workspace_says_how_to_name_one(scenario, monkeypatch):
    advice = 'workspace-id is required.*ANTHROPIC_CUSTOM_HEADERS="anthropic-workspace-id: '
    result = scenario(replies(fix(), done()), workspace="wrkspc_1")
    assert result["status"] == "failed" and "ANTHROPIC_CUSTOM_HEADERS" in result["reason"]
    with pytest.raises(UserError, match=advice):
        doctor.model()
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "anthropic-workspace-id: wrkspc_1")
    assert "answers" in doctor.model() and scenario.reply("I set it.")["status"] == "verified"


@pytest.mark.parametrize("text", ["def f(x):\n    return x\n" * 500, "word " * 5000, "é漢" * 900])
def test_the_estimate_errs_high_at_two_and_a_half_characters_a_token(text):
    block = {"type": "text", "text": text}
    assert estimate(block) >= count(block, 2.5)


def test_no_request_costs_more_than_was_reserved_for_it(scenario):
    big = spec("`sh check.sh`", "It is " + "very " * 4000 + "right.", max_output_tokens=1000)
    scenario(replies(ENDLESS, fix(), done()), big, chars_per_token=2.5)
    assert 0.8 < scenario.api.log[0].usd / scenario.events("requested")[0].reserved <= 1


def test_a_run_on_vllm_keeps_its_prompt_and_output_within_max_model_len(scenario):
    reads = [call("bash", command=f"seq {n}000 {n}900") for n in range(1, 9)]
    result = scenario(replies(*reads, fix(), done()), spec(model="local", price=0), vllm=True, window=16_384)
    assert (result["status"], scenario.events("opened")[0].window) == ("verified", 16_384)
