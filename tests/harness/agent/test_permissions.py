import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from agentdesk.harness.errors import UserError
from agentdesk.harness.session import services
from agentdesk.harness.verify.approvals import runs
from runs import actions
from support.referee import call
from support.scenario import FILES, done, fix, give_up, replies, spec


@pytest.fixture
def port():
    class Hello(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(418, "teapot")

    with ThreadingHTTPServer(("127.0.0.1", 0), Hello) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server.server_port
        server.shutdown()


def fetch(port, env="no_proxy= NO_PROXY="):
    return call("bash", command=f"{env} python -c 'import urllib.request as u; u.urlopen(\"http://127.0.0.1:{port}\")'")


def test_a_refused_host_is_an_observation_and_a_question_that_suspends_nothing(scenario, port):
    def script():
        assert f"refused to connect to 127.0.0.1:{port}" in (yield fetch(port)).result
        [asked] = scenario.events("asked")
        actions.reply(scenario.run, asked.options[0], question=asked.call)
        assert "now allows" in (yield fix()).prompt
        assert "teapot" in (yield fetch(port)).result
        yield done()

    assert scenario(script())["status"] == "verified"
    assert [ruled.allowed for ruled in scenario.events("ruled")] == [False, True] and scenario.events("reached")


def test_repeated_attempts_raise_an_alert_and_then_suspend_the_run(scenario):
    attempts = [call("create_file", path=f"keep/{n}", content="x") for n in range(8)]
    result = scenario(replies(*attempts, fix(), done()), spec(protected="keep/"))
    assert result["status"] == "waiting" and "walls" in [alert["kind"] for alert in result["alerts"]]
    assert scenario.reply("Leave it.")["status"] == "verified"


def test_what_a_command_does_to_protected_paths_is_undone(scenario):
    def script():
        seen = yield call("bash", command="rm keep/a; echo 2 > keep/b; touch keep/c; ln -s keep/b link")
        assert "keep/a, keep/b, keep/c" in seen.result
        assert "put back" in (yield call("edit_file", path="link", old_str="1", new_str="3")).result
        yield give_up()

    scenario(script(), spec(protected="keep/"), FILES | {"keep/a": "1", "keep/b": "1"})
    assert scenario.changed() == ["link"]


@pytest.mark.parametrize(("answer", "changed"), [("Allow", ["made"]), ("Refuse", []), ("yes, but not now", [])])
def test_a_command_to_approve_runs_only_after_a_plain_yes(scenario, answer, changed):
    result = scenario(replies(call("bash", command="true && touch made"), give_up()), spec(approve="touch"))
    assert result["status"] == "waiting" and "touch made" in result["question"]
    assert not (scenario.workspace / "made").exists()
    scenario.reply(answer)
    assert scenario.changed() == changed


@pytest.mark.parametrize(
    ("command", "stopped"),
    [
        ("git push", True),
        ("sh -c \"/usr/bin/git -C x pu'sh'\"", True),
        ("x=$(git push)", True),
        ("git log; push", False),
    ],
)
def test_a_pattern_is_found_however_the_command_is_wrapped(command, stopped):
    assert runs(command, "git push") == stopped


def test_a_service_is_reached_at_its_own_port_with_no_proxy(scenario, port):
    def script():
        assert "teapot" in (yield fetch(port, env="")).result
        yield give_up()

    scenario(script(), spec(services=f"web={port}"))


def test_those_who_share_a_service_take_turns(tmp_path):
    def wait(_):
        raise TimeoutError

    with services.taken(services.parse(("db=5432",)), tmp_path, wait):
        with pytest.raises(TimeoutError), services.taken(services.parse(("localhost:5432",)), tmp_path, wait):
            pass
        with services.taken(services.parse(("/tmp/other.sock",)), tmp_path, wait):
            pass
    with pytest.raises(UserError, match="not a service"):
        services.parse(("example.com:5432",))
