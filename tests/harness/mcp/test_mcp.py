import json
import logging
import re
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from agentdesk.harness.mcp import server
from agentdesk.harness.mcp.schemas import legal_name, schema_of
from agentdesk.harness.tools.mcp import catalogs
from runs.projects import mcp, secrets
from support.referee import call
from support.scenario import FILES, done, fix, give_up

SHOP = Path(__file__).with_name("shop.py")
WITH_SHOP = FILES | {"shop.py": SHOP.read_text()}
PRICE = legal_name("shop", "price.of")


def offered(seen):
    return [tool["name"] for tool in seen.body["tools"] if tool["name"].startswith("mcp_")]


@pytest.fixture
def http_shop(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        argv, port = [sys.executable, SHOP, "5", str(listener.fileno())], listener.getsockname()[1]
        process = subprocess.Popen(argv, pass_fds=[listener.fileno()], env={}, cwd=tmp_path)
    process.url = f"http://127.0.0.1:{port}/mcp"
    yield process
    process.kill()
    process.wait()


def test_a_stdio_server_runs_in_the_sandbox_and_is_restarted_after_it_fails(scenario):
    mcp.add(scenario.project(WITH_SHOP), "shop", "echo Welcome; python shop.py 0")

    def script():
        seen = yield call(PRICE, item="tea", count=2)
        assert (seen.result, len(offered(seen))) == ("tea costs 6", 4)
        assert (yield call("mcp_shop_sees", path=str(scenario.repo / "answer.txt"))).result == "False"
        assert (yield call(PRICE, count="many")).errors == [True]
        assert len((yield call("mcp_shop_fail", how="flood")).result) <= 16_000
        assert "out of stock" in (yield call("mcp_shop_fail", how="die")).result
        assert "shop failed" in (yield call("mcp_shop_fail", how="garble")).result
        yield fix()
        yield done()

    assert scenario(script())["status"] == "verified"
    assert not catalogs


def test_many_http_tools_are_found_by_search_and_the_token_is_kept_nowhere(scenario, http_shop, caplog, monkeypatch):
    project = scenario.project()
    secrets.keep(project, "SHOP", "Bearer winter-sunshine")
    mcp.add(project, "shop", http_shop.url, ["Authorization=SHOP"])
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr(server, "CALL_S", 1)

    def script():
        seen = yield call("mcp_search", query="what is the price")
        assert offered(seen) == ["mcp_search", "mcp_call"]
        assert json.loads(seen.result.splitlines()[0])["name"] == PRICE
        assert "no answer in 1 s" in (yield call("mcp_call", name="mcp_shop_fail", arguments={"how": "hang"})).result
        assert (yield call("mcp_call", name=PRICE, arguments={"item": "tea"})).result == "tea costs 3"
        assert (yield call("mcp_call", name="mcp_shop_whoami")).result == "You are [masked:SHOP]"
        assert "Nearest: mcp_shop_sees" in (yield call("mcp_call", name="mcp_shop_see")).result
        http_shop.kill()
        http_shop.wait()
        assert "shop failed" in (yield call("mcp_call", name="mcp_shop_whoami")).result
        yield give_up()

    scenario(script())
    stored = str([list(scenario.run.events.values()), scenario.run.project.mcp])
    assert "masked:SHOP" in stored
    assert "winter-sunshine" not in stored + caplog.text


def test_a_server_that_cannot_start_is_an_observation(scenario):
    mcp.add(scenario.project(), "shop", "no-such-program")

    def script():
        assert "no-such-program: command not found" in (yield call("mcp_search", query="price")).result
        yield fix()
        yield done()

    assert scenario(script())["status"] == "verified"


def test_a_cancel_interrupts_a_call_and_the_tools_outlive_their_server(scenario):
    mcp.add(scenario.project(WITH_SHOP), "shop", "python shop.py 0")

    def cancel(workspace):
        deadline = time.monotonic() + 30
        while not (workspace.clone.work / "waiting").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        workspace.sandboxes.cancellation.interrupt("cancel")

    def script():
        threading.Thread(target=cancel, args=list(catalogs)).start()
        seen = yield call("mcp_shop_fail", how="hang")
        assert "interrupted" in seen.prompt + seen.result
        assert "shop failed" in (yield call(PRICE, item="tea")).result
        yield fix()
        yield done()

    assert scenario(script())["status"] == "cancelled"
    mcp.add(scenario.project(), "shop", "exit 1")
    assert scenario.reply("Go on.")["status"] == "verified"


KEYS = st.sampled_from(["type", "properties", "required", "items", "anyOf", "allOf", "$ref", "enum", "description"])
LEAVES = st.sampled_from([None, 1, True, "object", "null", "#", "#/properties/items", "items"])
SCHEMAS = st.recursive(LEAVES, lambda parts: st.lists(parts, max_size=3) | st.dictionaries(KEYS, parts, max_size=4))


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text(max_size=80), SCHEMAS)
def test_any_tool_gets_a_legal_name_of_its_own_and_a_valid_schema(name, argument):
    schema = schema_of(legal_name("shop", name), name, {"properties": {"items": argument}})
    assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", schema["name"])
    assert len({legal_name("shop", name + end) for end in ("", ".", "_", " ")}) == 4
    Draft202012Validator.check_schema(schema["input_schema"])
