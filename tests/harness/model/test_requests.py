import copy
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentdesk.harness.model import Limits, ModelError
from agentdesk.harness.model.body import encode
from agentdesk.harness.model.client import Client
from support.referee import Fault, Referee, call, say
from support.referee.wire import events

KEY = "made-up-key-for-tests"
TOOLS = [{"name": "bash", "description": "Runs. " * 500, "input_schema": {"type": "object"}}]
HELLO = b"".join(events({"content": [], "stop_reason": "end_turn", "usage": {"output_tokens": 1}}))


def test_a_conversation_is_accepted_and_read_from_the_cache_and_so_are_the_tools_after_a_fresh_start(ask):
    def script():
        for n in range(4):
            yield call("bash", z=n, a="é").but(text="Looking.")

    with Referee(script()) as api:
        client, messages, usages, shown = Client(KEY, api.url), list(ask().messages), [], []
        for _ in range(4):
            before = copy.deepcopy([messages, TOOLS])
            reply = client.complete(ask(tools=TOOLS, messages=messages), shown.append)
            assert [messages, TOOLS] == before
            assert list(reply.content[-1]["input"]) == ["z", "a"]
            result = {"type": "tool_result", "tool_use_id": reply.content[-1]["id"], "content": "ok"}
            messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]
            usages.append(reply.usage)
        warmed = client.complete(ask(tools=TOOLS, messages=messages, max_tokens=0), shown.append)
        fresh = client.complete(ask("A summary", tools=TOOLS, role="reviewer"), print)

    assert not api.refusals
    assert "".join(shown) == "Looking." * 4
    assert [usage.cache_read for usage in [*usages[1:], warmed.usage]] == [usage.prompt for usage in usages]
    assert (warmed.content, warmed.usage.output) == ([], 0)
    assert fresh.usage.cache_read > 750
    assert api.log[-1].role == "reviewer"


def test_warming_differs_from_a_turn_only_in_asking_for_no_tokens_and_no_stream(ask):
    turn, warm = (json.loads(encode(ask(max_tokens=n, effort="low"))) for n in (100, 0))
    assert "stream" not in warm
    assert warm | {"max_tokens": 100, "stream": True} == turn


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("claude-opus-5-6", {"thinking", "output_config"}),
        ("claude-fable-5", {"thinking", "output_config"}),
        ("claude-sonnet-4-6", {"thinking", "output_config"}),
        ("anthropic/claude-sonnet-4.6", {"thinking", "output_config"}),
        ("claude-haiku-4-5-20251001", set()),
        ("claude-opus-4-20250514", set()),
        ("claude-3-7-sonnet-latest", set()),
        ("qwen3-coder", {"output_config"}),
    ],
)
def test_thinking_and_effort_go_only_to_models_that_take_them(ask, model, settings):
    sent = json.loads(encode(ask(model=model, effort="high")))
    assert sent.keys() == {"model", "max_tokens", "stream", "system", "messages", *settings}


@pytest.mark.parametrize(
    ("model", "asks"),
    [("opus-5-6", True), ("sonnet-5-5", True), ("fable-5", True), ("opus-5", False), ("haiku-5-5", False)],
)
def test_progress_notes_are_asked_of_models_that_write_them_beside_the_users_betas(ask, monkeypatch, model, asks):
    def script():
        yield say("Done.").but(note="Nearly there.")

    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "Anthropic-Beta: mine")
    with Referee(script()) as api:
        reply = Client(KEY, api.url).complete(ask(model=f"claude-{model}"), print)
    assert reply.notes == ("Nearly there." if asks else "")
    assert api.log[0].betas == ("mine,thinking-display-updates-2026-08-18" if asks else "mine")


@pytest.mark.parametrize("field", ["tools.0.custom.eager_input_streaming", "thinking.adaptive.display"])
def test_a_gateway_that_refuses_the_newer_fields_gets_requests_without_them(ask, field):
    def script():
        body = (yield Fault(400, "invalid_request_error", f"{field}: Extra inputs are not permitted")).body
        assert (body["tools"], body["thinking"]) == (TOOLS, {"type": "adaptive"})
        yield say("One.")
        yield say("Two.")

    with Referee(script()) as api:
        client, eager = Client(KEY, api.url), [tool | {"eager_input_streaming": True} for tool in TOOLS]
        assert [client.complete(ask(tools=eager), print).content[-1]["text"] for _ in range(2)] == ["One.", "Two."]
    assert [bool(exchange.betas) for exchange in api.log] == [True, False, False]


def test_a_lone_surrogate_and_a_blank_system_prompt_are_not_sent(ask):
    def script():
        yield say("Fine.")

    with Referee(script()) as api:
        assert Client(KEY, api.url).complete(ask("a\udc80b", system=" \n"), print).stop_reason == "end_turn"
    assert "a\ufffdb" in encode(ask("a\udc80b")).decode()


def test_turns_share_one_connection(ask, canned):
    server = canned(HELLO)
    client = Client(KEY, server.url)
    for _ in range(3):
        client.complete(ask(), print)
    assert len({seen.port for seen in server.seen}) == 1


def test_a_request_is_sent_again_only_if_a_kept_connection_closed_under_it(ask, canned, monkeypatch):
    monkeypatch.setattr("agentdesk.harness.model.client.STALE_S", 60)  # whatever the machine's load
    server = canned(HELLO, hang_up_on=(2, 4, 5))
    client = Client(KEY, server.url)
    assert [client.complete(ask(), print).stop_reason for _ in range(2)] == ["end_turn"] * 2
    with pytest.raises(ModelError) as caught:
        client.complete(ask(), print)
    assert (caught.value.kind, len(server.seen)) == ("transient", 5)


def test_threads_get_their_own_replies(ask):
    with Referee(iter(()), aside=lambda _, seen: say(seen.prompt)) as api, ThreadPoolExecutor(8) as pool:
        client = Client(KEY, api.url)
        replies = pool.map(lambda n: client.complete(ask(f"n{n}", role="subagent"), len), range(40))
        assert [reply.content[-1]["text"] for reply in replies] == [f"Be brief.\nn{n}" for n in range(40)]


@pytest.mark.parametrize(
    "name, value",
    [
        ("ANTHROPIC_API_KEY", "ambient"),
        ("ANTHROPIC_AUTH_TOKEN", "ambient"),
        ("ANTHROPIC_CUSTOM_HEADERS", "authorization: Bearer ambient\nx-api-key: ambient"),
        ("ANTHROPIC_CUSTOM_HEADERS", "Authorization: Bearer ambient\nauthorization: Bearer ambient"),
    ],
)
def test_no_credential_comes_from_the_environment(ask, canned, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    server = canned(HELLO)
    Client("", server.url).complete(ask(), print)
    assert server.seen[0].headers["authorization"] == "Bearer no-key"
    assert "ambient" not in str(server.seen[0].headers)


def test_the_proxy_is_used_except_for_loopback(ask, canned, monkeypatch):
    server, proxy = canned(HELLO), canned(HELLO)
    monkeypatch.setenv("http_proxy", proxy.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    for url in (server.url, f"http://localhost:{server.server_port}", "http://model.invalid"):
        Client(KEY, url).complete(ask(), print)
    assert len(server.seen) == 2
    assert [seen.headers["host"] for seen in proxy.seen] == ["model.invalid"]


def test_limits_come_from_the_models_api():
    with Referee(iter(()), window=40_000) as api:
        assert Client(KEY, api.url).limits("claude-opus-5-6") == Limits(40_000, 128_000)


@pytest.mark.parametrize(
    ("listing", "limits"),
    [
        ({"data": [{"id": "any.gguf", "meta": {"n_ctx": 8192}}]}, Limits(8192, 8192)),
        ({"data": [{"id": "a", "meta": {"n_ctx": 1}}, {"id": "o/m", "meta": {"n_ctx": 99}}]}, Limits(99, 99)),
        ({"data": [{"id": "a", "meta": {"n_ctx": 1}}, {"id": "b", "meta": {"n_ctx": 2}}]}, None),
        ({"data": [{"id": "a"}, {"id": "o/m", "max_model_len": 4096}]}, Limits(4096, 4096)),
        ({"data": [{"id": "o/m", "meta": None, "max_model_len": None}]}, None),
        (b"<html>", None),
    ],
)
def test_limits_come_from_a_local_servers_list_if_it_tells(canned, listing, limits):
    server = canned(b"Not found", 404, pages={"/v1/models": (200, listing)})
    assert Client("", server.url).limits("o/m") == limits


def test_a_gateways_own_400_only_means_that_it_does_not_tell(canned):
    assert Client(KEY, canned({"error": {"message": "No such route"}}, 400).url).limits("m") is None


def test_limits_report_a_bad_key(canned):
    with pytest.raises(ModelError, match="Check ANTHROPIC_API_KEY"):
        Client(KEY, canned({}, 401).url).limits("m")


def test_the_package_imports_neither_the_sdk_nor_the_price_table():
    code = "import sys, agentdesk.harness.model; print({'anthropic', 'genai_prices', 'httpx2'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
