"""Sandboxes that are killed under a run, at chosen moments."""

import os
import signal
import time

import psutil
import pytest

from agentdesk.harness.sandbox import bubblewrap
from agentdesk.harness.sandbox.process import Process
from support.referee import call, say
from support.scenario import done, fix, replies, spec

SERVICE = {"setup": "mkdir ~/db; sleep 600 & echo $! >~/db/pid"}
SERVING = "kill -0 $(cat ~/db/pid)"


@pytest.fixture
def kill(monkeypatch):
    """`kill(text, nth)` kills a sandbox at the nth request that holds the text: `before` it is sent, or just after."""
    plans, original = [], Process._open

    def open_call(process, request, data=b""):
        due = []
        for plan in plans:
            if plan["text"] in repr(request):
                plan["seen"] += 1
                due += [plan] * (plan["seen"] in plan["turns"])
        if due and due[0]["before"]:
            os.kill(process.identity[0], signal.SIGKILL)
        opened = original(process, request, data)
        if due:
            time.sleep(due[0]["after_s"])
            os.kill(process.identity[0], signal.SIGKILL)
            opened.close()  # whatever it had answered is lost
        return opened

    def kill(text, *turns, before=False, after_s=0.05):
        plans.append({"text": text, "turns": turns or (1,), "seen": 0, "before": before, "after_s": after_s})

    monkeypatch.setattr(Process, "_open", open_call)
    yield kill
    assert all(plan["seen"] >= min(plan["turns"]) for plan in plans), "A kill's moment never came."


def assert_undisturbed(scenario):
    assert scenario.run.status == "verified", scenario.run.reason
    assert not [result.text for result in scenario.events("returned") if result.error]
    assert all(event.green for kind in ("gated", "tried") for event in scenario.events(kind))
    assert not any(event.result.exit_code for event in scenario.events("set_up"))
    assert not any(event.flaky for kind in ("baselined", "gated", "tried") for event in scenario.events(kind))


@pytest.mark.parametrize(
    ("text", "turns"),
    [
        ("'op': 'begin'", (1, 3, 5, 7)),
        ("mkdir built", (1, 3)),
        ("'op': 'ping'", (1, 3)),
        ("begin.sh", (1, 3, 5)),
        ("end.sh", (1, 3, 5)),
        ("'path': 'answer.txt'", (1, 3)),
        ("'path': 'new.txt'", (1,)),
        ("update-index", (1, 3, 5)),
    ],
    ids=["start", "setup", "after-setup", "check", "reports", "edit", "create", "git"],
)
def test_a_run_goes_on_as_if_no_sandbox_had_died(scenario, kill, text, turns):
    kill(text, *turns)
    create = call("create_file", path="new.txt", content="new\n")
    scenario(replies(fix(), create, done()), spec(setup="mkdir built"))
    assert_undisturbed(scenario)
    assert scenario.changed() == ["answer.txt", "new.txt"]
    assert [check.exit_code for check in scenario.events("baselined")[0].checks] == [1]


def test_a_command_is_not_run_twice_and_what_setup_started_is_back(scenario, kill):
    kill("echo once", after_s=0.5)
    steps = call("bash", command="echo once >>log; sleep 60"), call("bash", command=SERVING), fix(), done()
    scenario(replies(*steps), spec(f"`{SERVING} && sh check.sh`", **SERVICE))
    cut_short, after = scenario.events("returned")[:2]
    assert "outcome is unknown" in cut_short.text and (after.error, after.exit_code) == (False, 0)
    assert (scenario.run.status, scenario.delivered("log")) == ("verified", "once")


def test_a_death_between_calls_puts_none_in_doubt(scenario):
    def script():
        yield fix()
        os.kill(next(filter(psutil.pid_exists, sandbox_pids)), signal.SIGKILL)
        time.sleep(0.1)
        yield call("bash", command=SERVING)
        yield done()

    sandbox_pids, original = [], Process.call

    def note(process, op, *data, **arguments):
        if op == "ping":
            sandbox_pids.append(process.identity[0])
        return original(process, op, *data, **arguments)

    scenario.stack.enter_context(pytest.MonkeyPatch.context()).setattr(Process, "call", note)
    scenario(script(), spec(**SERVICE))
    assert_undisturbed(scenario)
    assert [result.exit_code for result in scenario.events("returned")[:2]] == [0, 0]


def test_a_worker_gets_a_new_sandbox_with_what_setup_started(scenario, kill):
    kill("echo once", after_s=0.5)
    kill("mkdir ~/db", 2)
    steps = {
        "planner": [call("assign", tasks=[{"requirement": "checks", "task": "Fix it."}]), done()],
        "editor": [
            call("bash", command="echo once >>log; sleep 60"),
            call("bash", command=f"{SERVING} && echo 42 >answer.txt"),
        ],
    }

    def play(role, _):
        return steps[role].pop(0) if steps.get(role) else say("Done.")

    scenario(replies(), spec(shape="orchestrator", **SERVICE), aside=play)
    assert "outcome is unknown" in scenario.events("returned")[0].text
    assert (scenario.run.status, scenario.delivered("log")) == ("verified", "once")


def test_a_check_that_always_takes_its_sandbox_down_fails_the_run_clearly(scenario, kill):
    kill("begin.sh", *range(1, 100), before=True)
    scenario(replies())
    assert scenario.run.status == "failed" and "The sandbox died 5 times in a row" in scenario.run.reason


@pytest.mark.parametrize(
    ("script", "said"), [("kill -9 $$", "enough memory"), ("echo bwrap: No permission >&2", "No permission")]
)
def test_a_sandbox_that_can_never_start_fails_the_run_clearly(scenario, monkeypatch, script, said):
    monkeypatch.setattr(bubblewrap, "command", lambda *_: ["/bin/sh", "-c", script])
    began = time.monotonic()
    scenario(replies())
    assert scenario.run.status == "failed" and "could not start" in scenario.run.reason and said in scenario.run.reason
    assert time.monotonic() - began < 30


def test_a_kill_at_any_instant_of_the_start_is_survived(scenario, monkeypatch):
    delays, original = [0.0005 * 2**step for step in range(8)], Process.__init__
    launches = iter(range(1000))

    def start(process, argv):
        original(process, argv)
        if next(launches) % 4 != 3 and delays:
            time.sleep(delays.pop(0))
            os.kill(process.identity[0], signal.SIGKILL)

    monkeypatch.setattr(Process, "__init__", start)
    scenario(replies(fix(), done()))
    assert_undisturbed(scenario)
    assert not delays
