"""`serve` and its workers, as real processes."""

import signal
import socket
import stat
import sys
from contextlib import suppress

import psutil
import pytest
from redis import Redis

from support.app import App, until
from support.referee import Referee, call
from support.repos import make_repo
from support.scenario import FILES, done, fix, replies, spec


def descendants(server):
    return psutil.Process(server.process.pid).children(recursive=True)


def child(server, word):
    """The supervised process with this word in its command line."""
    for process in psutil.Process(server.process.pid).children():
        with suppress(psutil.Error):
            if process.name() != "sh" and word in " ".join(process.cmdline()).replace(sys.executable, ""):
                return process
    return None


def worker_of(server):
    return next(process for process in child(server, " worker").children() if process.name() != "sh")


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def sleeping(server):
    for process in descendants(server):
        with suppress(psutil.Error):
            if process.cmdline() == ["sleep", "600"]:
                return process
    return None


def queue(app, tmp_path):
    return app.json("queue", "-", "--repo", make_repo(tmp_path / "repo", FILES), input=spec())["id"]


def nap():
    return call("bash", command="sleep 600", timeout=600)


def redis(app):
    path = app.cli("shell", "-v0", "-c", "from django.conf import settings; print(settings.REDIS_SOCKET)").stdout
    return Redis(unix_socket_path=path.strip())


def assert_one_line(ran, words):
    assert (ran.returncode, ran.stdout, ran.stderr.count("\n")) == (2, "", 1) and words in ran.stderr, ran.stderr


def test_a_run_outlasts_a_killed_worker_a_killed_serve_and_ctrl_c(tmp_path):
    with Referee(replies(nap(), nap(), nap(), fix(), done())) as api:
        app = App(tmp_path, api.url)
        run = queue(app, tmp_path)
        with app.serve() as first:
            command = until(lambda: sleeping(first))
            worker_of(first).kill()
            until(lambda: not alive([command]), "the orphaned horse to stop", 10)
            until(lambda: sleeping(first), app.logs)
            orphans = descendants(first)
            first.process.kill()
        with app.serve(port=first.url.rpartition(":")[2]) as second:
            until(lambda: not alive(orphans), "the orphans to go", 10)
            until(lambda: sleeping(second), app.logs)
            processes = descendants(second)
            second.process.send_signal(signal.SIGINT)
            assert second.process.wait(10) == 0
            until(lambda: not alive(processes), "everything to go", 1)
        assert app.json("show", run)["status"] == "queued"
        with app.serve() as third:
            app.wait_for(run, "verified")
            processes = descendants(third)
            under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
            third.process.send_signal(signal.SIGTERM if under_nohup else signal.SIGHUP)
            assert third.process.wait(10) == 0
            until(lambda: not alive(processes), "everything to go", 1)
    assert not api.refusals and "Traceback" not in app.logs()


def test_redis_and_the_web_server_come_back_and_a_busy_worker_shows_as_alive_again(tmp_path):
    with Referee(replies(nap())) as api:
        app = App(tmp_path / ("long" * 25), api.url)  # too long for a socket's path
        with app.serve() as server, redis(app) as store:
            path = store.config_get("unixsocket")["unixsocket"]
            folder = tmp_path / path.rpartition("/")[0]
            assert stat.S_IMODE(folder.stat().st_mode) == 0o700
            assert not child(server, "-server").net_connections("inet")
            assert_one_line(app.cli("serve", "--port", 0), "already serving")

            store.flushall()
            until(lambda: store.scard("rq:workers:runs") and server.is_healthy(), "the idle worker")
            queue(app, tmp_path)
            command = until(lambda: sleeping(server), app.logs)
            (worker,) = set(command.parents()) & set(child(server, " worker").children())
            killed = [child(server, "-server"), child(server, "ops.web")]
            for process in killed:
                process.kill()
            until(lambda: not alive(killed))
            until(server.is_healthy, app.logs)
            assert alive([worker, command]) == [worker, command]
            child(server, " worker").kill()  # the workers' parent
            until(lambda: not alive([worker, command]), "its worker to stop", 10)
            assert "redis was ended by signal 9" in server.output and "web.log" in server.output
        assert not folder.exists()


def test_where_forking_is_unsafe_a_spawned_horse_does_the_run_on_the_redis_at_the_url(tmp_path):
    spawning = "import multiprocessing as m; from agentdesk.ops import pool; m.set_start_method('spawn'); pool.work()"
    host = App(tmp_path / "host")
    del host.env["ANTHROPIC_API_KEY"], host.env["ANTHROPIC_BASE_URL"]
    with host.serve() as server, redis(host) as store, Referee(replies(nap(), fix(), done())) as api:
        until(lambda: "no API key" in server.output)
        app = App(tmp_path, api.url)
        store.execute_command("ACL", "SETUSER", "guest", "on", ">hunter2", "~*", "&*", "+@all")
        app.env["REDIS_URL"] = f"unix://guest:hunter2@{store.config_get('unixsocket')['unixsocket']}?db=1"
        run = queue(app, tmp_path)
        with app.start("shell", "-c", spawning) as worker:
            command = until(lambda: sleeping(worker), lambda: worker.output)
            arguments = " ".join(word for process in command.parents() for word in process.cmdline())
            assert "ops.spawned" in arguments and "hunter2" not in arguments
        until(lambda: not alive([command]), "the horse to stop", 1)
        with app.start("worker"):
            app.wait_for(run, "verified")


def test_a_taken_port_gets_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert_one_line(App(tmp_path).cli("serve", "--port", taken.getsockname()[1]), "already in use")


@pytest.mark.parametrize("arguments", [("--port", 70000), ("--workers", 0), ("--host", "")])
def test_a_bad_option_gets_one_line(tmp_path, arguments):
    assert_one_line(App(tmp_path).cli("serve", *arguments), arguments[0])


def test_a_redis_that_is_not_there_gets_one_line(tmp_path):
    app = App(tmp_path)
    assert_one_line(app.cli("worker"), "agentdesk serve")
    for url in (f"unix://{tmp_path}/none.sock", "nonsense"):
        app.env["REDIS_URL"] = url
        assert_one_line(app.cli("serve", "--port", 0), "REDIS_URL")
