import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentdesk.harness.events.usage import Usage
from agentdesk.harness.model import ModelError
from agentdesk.harness.model.client import Client
from agentdesk.harness.model.reply import Reply
from support.referee import Referee, call, say
from support.referee.wire import event

START = event("message_start", message={"usage": {"input_tokens": 7, "cache_read_input_tokens": None}})
LONG_CALL = call("create_file", content="x" * 6000)


def play(*steps):
    for step in steps:  # noqa: UP028, since the referee sends values in
        yield step


def block(index, start, *deltas):
    rest = [event("content_block_delta", index=index, delta=delta) for delta in deltas]
    return b"".join([event("content_block_start", index=index, content_block=start), *rest])


def end(reason, **more):
    usage = {"input_tokens": None, "output_tokens": 9}
    return event("message_delta", delta={"stop_reason": reason, **more}, usage=usage) + event("message_stop")


def tool(text):
    return block(0, {"type": "tool_use", "id": "t", "name": "n"}, {"type": "input_json_delta", "partial_json": text})


@pytest.mark.parametrize("breaks", ["overloaded", "drop", "early", "silence"])
def test_a_broken_stream_is_charged_for_what_arrived_and_the_next_attempt_works(ask, breaks):
    with Referee(play(LONG_CALL.but(breaks=breaks), LONG_CALL), chars_per_token=2.5) as api:
        client = Client("", api.url, silence_s=1 if breaks == "silence" else 30)
        with pytest.raises(ModelError) as caught:
            client.complete(ask(), print)
        whole = client.complete(ask(), print)
    assert caught.value.kind == ("overloaded" if breaks == "overloaded" else "transient")
    assert caught.value.usage.prompt == whole.usage.prompt
    assert whole.usage.output / 2 <= caught.value.usage.output <= whole.usage.output


def test_an_empty_stream_is_assumed_to_have_cost_its_prompt(ask):
    with Referee(play(say("Hi").but(breaks="empty")), chars_per_token=2.5) as api, pytest.raises(ModelError) as caught:
        Client("", api.url).complete(ask("word " * 1000), print)
    assert caught.value.kind == "transient"
    assert 1 <= caught.value.usage.input / api.log[0].prompt_tokens < 1.5


def test_pings_count_as_life(ask):
    with Referee(play(say("Hi").but(breaks="pings", pings_s=1.5))) as api:
        assert Client("", api.url, silence_s=1).complete(ask(), print).content[-1]["text"] == "Hi"


def test_a_call_cut_by_max_tokens_is_a_completion(ask):
    with Referee(play(LONG_CALL.but(breaks="malformed", stop_reason="max_tokens"))) as api:
        reply = Client("", api.url).complete(ask(), print)
    assert (reply.stop_reason, reply.content[-1]["input"]) == ("max_tokens", {})


@pytest.mark.parametrize(
    "rest",
    [
        end("schema_enforcement_failed"),
        end("server_timeout"),
        b"event: content_block_start\ndata: {not json\n\n" + end("end_turn"),
        b"event: content_block_start\ndata: \xff\n\n" + end("end_turn"),
        event("content_block_delta", index=5, delta={"type": "text_delta", "text": "x"}) + end("end_turn"),
    ],
    ids=["schema", "timeout", "not json", "not utf-8", "no such block"],
)
def test_an_unusable_reply_is_transient(ask, canned, rest):
    with pytest.raises(ModelError) as caught:
        Client("", canned(START + rest).url).complete(ask(), print)
    assert (caught.value.kind, caught.value.usage.input) == ("transient", 7)


@pytest.mark.parametrize("text", ["[1]", "[" * 100_000, '{"a": b}', '{"a": "b'], ids=["list", "deep", "bare", "open"])
def test_input_that_is_no_json_object_is_replaced_by_the_reason(ask, canned, text):
    reply = Client("", canned(START + tool(text) + end("tool_use")).url).complete(ask(), print)
    assert list(reply.content[0]["input"]) == ["invalid_json"]


def test_a_raw_line_break_in_a_tools_input_is_read_as_one(ask, canned):
    reply = Client("", canned(START + tool('{"a": "b\n\tc"}') + end("tool_use")).url).complete(ask(), print)
    assert reply.content[0]["input"] == {"a": "b\n\tc"}


@pytest.mark.parametrize(("model", "notes"), [("claude-opus-5-6", "Hm."), ("qwen3", "")])
def test_thinking_is_shown_only_where_it_is_a_progress_note(ask, canned, model, notes):
    thinking = block(0, {"type": "thinking", "thinking": ""}, {"type": "thinking_delta", "thinking": "Hm."})
    shown = []
    reply = Client("", canned(START + thinking + end("end_turn")).url).complete(ask(model=model), shown.append)
    assert (reply.notes, "".join(shown)) == (notes, notes)


def test_blocks_are_kept_as_sent_but_for_lone_surrogates(ask, canned):
    novel = {"z": None, "type": "novel", "a": [1], "body": ""}
    texts = [{"type": "text_delta", "text": text} for text in ("a\ud83d", "\ude00 \udc80")]
    stream = [
        START,
        tool('{"k\\ud800": "\\udc00"}'),
        event("novel_event"),
        block(1, novel, {"type": "novel_delta", "body": "b"}),
        block(2, {"text": "", "type": "text"}, *texts, {"type": "citations_delta", "citation": {"n": 1}}),
        end("refusal", stop_details={"category": "cyber"}),
    ]
    shown = []
    reply = Client("", canned(b"".join(stream)).url).complete(ask(), shown.append)
    assert json.dumps(reply.content) == json.dumps(
        [
            {"type": "tool_use", "id": "t", "name": "n", "input": {"k\ufffd": "\ufffd"}},
            novel | {"body": "b"},
            {"text": "a😀 \ufffd", "type": "text", "citations": [{"n": 1}]},
        ]
    )
    assert (reply.stop_reason, reply.detail, reply.usage) == ("refusal", "cyber", Usage(input=7, output=9))
    assert shown == ["a\ufffd", "\ufffd \ufffd"]


VALUES = st.recursive(st.none() | st.integers() | st.text(), lambda inner: st.lists(inner), max_leaves=4)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(st.text(), VALUES, max_size=4), st.integers(1, 20))
def test_a_tools_input_survives_being_split_anywhere(arguments, size):
    text, reply = json.dumps(arguments), Reply(print)
    reply.add("content_block_start", json.dumps({"index": 0, "content_block": {"type": "tool_use", "input": {}}}))
    for at in range(0, len(text), size):
        delta = {"type": "input_json_delta", "partial_json": text[at : at + size]}
        reply.add("content_block_delta", json.dumps({"index": 0, "delta": delta}))
    reply.add("message_delta", json.dumps({"delta": {"stop_reason": "tool_use"}}))
    assert json.dumps(reply.completion().content[0]["input"]) == text


def test_an_error_in_the_callers_own_code_is_not_mistaken_for_the_servers(ask):
    with Referee(play(say("Hi"))) as api, pytest.raises(KeyError):
        Client("", api.url).complete(ask(), {}.__getitem__)


def test_interrupt_ends_every_request_in_flight_and_none_that_comes_later(ask):
    steps = {
        "quick": say("Hi"),
        "headers": say("Hi").but(delay_s=60),
        "silence": LONG_CALL.but(breaks="silence"),
        "pings": say("Hi").but(breaks="pings", pings_s=60),
    }
    arrived = threading.Semaphore(0)

    def aside(role, _):
        arrived.release()
        return steps[role]

    with Referee(play(), aside=aside) as api, ThreadPoolExecutor() as pool:
        client = Client("", api.url, silence_s=30)
        client.complete(ask(role="quick"), print)  # leaves a connection for one of them to reuse
        waiting = [pool.submit(client.complete, ask(role=role), print) for role in ("headers", "silence", "pings")]
        assert all(arrived.acquire(timeout=20) for _ in steps)
        time.sleep(0.1)
        client.interrupt()
        errors = [future.exception(timeout=5) for future in waiting]
        assert client.complete(ask(role="quick"), print).stop_reason == "end_turn"
    assert [error.kind for error in errors] == ["interrupted"] * 3
    assert all(error.usage.prompt for error in errors)
