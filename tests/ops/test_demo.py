import re
from pathlib import Path

import pytest

from agentdesk.demo import model, script
from agentdesk.harness.model import ModelError, Request
from support.app import App, until


def request(role, task):
    return Request(role, "scripted-demo", "", [], [{"role": "user", "content": [{"type": "text", "text": task}]}], 100)


def test_the_demo_is_sent_back_once_then_verified_and_touches_nothing_of_the_users(tmp_path):
    app, viewer = App(tmp_path), App(tmp_path / "viewer")
    app.env |= {"DATABASE_URL": f"sqlite:///{tmp_path}/mine.db", "REDIS_URL": f"unix://{tmp_path}/mine.sock"}
    with app.serve(command="demo") as server:
        until(lambda: "the model is a script" in server.output)
        home = Path(re.search(r"logs are in (.*)/logs", server.output)[1])
        viewer.env["AGENTDESK_HOME"] = str(home)
        log = viewer.cli("logs", 1, "--json", "--follow").stdout
        run = viewer.json("show", 1)
    assert (run["status"], run["usd"]) == ("verified", 0)
    assert {claim["verdict"] for claim in run["claims"]} == {"confirmed"}
    assert [trace["status"] for trace in run["requirements"]] == ["shown", "shown"] and run["followups"]
    cited = {test for claim in script.STEPS[-1].arguments["claims"] for test in claim["tests"]}
    assert {test for test in cited if f"({test}) ... ok" in log} == cited
    assert log.count("Not finished") == 1 and "FAILED test_bills.Bills.test_shares_are_within_a_cent" in log
    assert "scripted-demo" in log
    assert not any(path.exists() for path in (home.parent, app.home, tmp_path / "mine.db"))


def test_the_script_admits_that_it_knows_no_other_task(monkeypatch):
    monkeypatch.setattr(model, "WORD_S", 0)
    words = []
    text, call = model.ScriptedModel().complete(request("main", "Write a compiler"), words.append).content
    assert call["input"]["outcome"] == "blocked" and "script" in text["text"] == "".join(words)
    assert model.ScriptedModel().complete(request("reviewer", "Review"), words.append).stop_reason == "end_turn"


def test_an_interrupt_ends_only_the_reply_in_flight(monkeypatch):
    monkeypatch.setattr(model, "WORD_S", 0)
    scripted = model.ScriptedModel()
    with pytest.raises(ModelError, match="interrupted"):
        scripted.complete(request("main", "Anything"), lambda _: scripted.interrupt())
    assert scripted.complete(request("main", "Anything"), lambda _: None).stop_reason == "tool_use"
