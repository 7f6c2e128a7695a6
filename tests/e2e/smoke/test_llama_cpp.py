"""The client against a real llama.cpp server. Opt-in: see docs/development.md."""

import os
import threading
from dataclasses import replace

import pytest

from agentdesk.harness.model import ModelError, Request
from agentdesk.harness.model.client import Client

URL = os.environ.get("SMOKE_MODEL_URL", "")
READ_FILE = {
    "name": "read_file",
    "description": "Read a file.",
    "input_schema": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
}

pytestmark = pytest.mark.skipif(not URL, reason="SMOKE_MODEL_URL names no server")


@pytest.fixture
def client():
    return Client("", URL)


def ask(text, tools=()):
    messages = [{"role": "user", "content": [{"type": "text", "text": text}]}]
    return Request("main", "local", "You are a coding assistant.", tools, messages, max_tokens=100)


def test_a_tool_call_completes_and_its_result_is_read(client):
    request = ask("Read the file colour.txt.", [READ_FILE])
    first = client.complete(request, print)
    assert first.stop_reason == "tool_use", first
    call = first.content[-1]
    assert (call["name"], call["input"]) == ("read_file", {"path": "colour.txt"})

    result = {"type": "tool_result", "tool_use_id": call["id"], "content": "The colour is vermilion."}
    turn = [{"role": "assistant", "content": first.content}, {"role": "user", "content": [result]}]
    shown = []
    second = client.complete(replace(request, messages=[*request.messages, *turn]), shown.append)
    assert "vermilion" in "".join(shown).lower(), second
    assert second.usage.cache_read > 0
    assert second.usage.prompt > first.usage.prompt


def test_a_prompt_beyond_the_window_that_the_server_reports_is_an_overflow(client):
    window = client.limits("local").window
    with pytest.raises(ModelError) as caught:
        client.complete(ask("word " * (window + 100)), print)
    assert (caught.value.kind, caught.value.usage.prompt) == ("overflow", 0)


def test_warming_the_cache_is_accepted(client):
    assert client.complete(replace(ask("Hello"), max_tokens=0), print).usage.prompt > 0


def test_a_reply_can_be_interrupted_and_the_server_goes_on(client):
    def interrupt(_):
        threading.Thread(target=client.interrupt).start()

    with pytest.raises(ModelError) as caught:
        client.complete(ask("Count from 1 to 100."), interrupt)
    assert caught.value.kind == "interrupted"
    assert Client("", URL).complete(replace(ask("Count from 1 to 100."), max_tokens=3), print).usage.output == 3
