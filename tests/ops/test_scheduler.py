"""The scheduler, dead work horses and upgrades, as real processes."""

import sqlite3
from contextlib import closing, suppress
from datetime import timedelta
from functools import partial

import psutil
from django.utils.timezone import now
from redis import Redis

from agentdesk.ops import awake, scheduler
from agentdesk.paths import redis_socket
from runs import tasks
from runs.execution import drafting
from runs.models import Draft, Preflight, Run
from runs.models.review import Decision
from runs.queue import lease
from support.app import App, until
from support.referee import Referee, call
from support.repos import make_repo
from support.scenario import FILES, done, fix, replies, spec

LOAD = "from runs import maintenance, models; print((maintenance.load(models.Run.objects.get()) or [0])[0])"
RAISING = """
from agentdesk.ops import pool
from agentdesk.harness import run as job
job.work = lambda *_, **__: 1 / 0
pool.work()
"""


def sql(app, query):
    with closing(sqlite3.connect(app.home / "private/agentdesk.sqlite3", timeout=20)) as database, database:
        return database.execute(query).fetchone()


def running(server, *command):
    for process in psutil.Process(server.process.pid).children(recursive=True):
        with suppress(psutil.Error):
            if process.cmdline() == list(command):
                return process
    return None


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def scheduler_of(app):
    return psutil.Process(int(until((app.home / "private/steward.lock").read_text)))


def queue(app, tmp_path):
    return app.json("queue", "-", "--repo", make_repo(tmp_path / "repo", FILES), input=spec())["id"]


def test_a_run_is_measured_keeps_the_machine_awake_and_outlasts_its_horse_its_scheduler_and_an_upgrade(tmp_path):
    busy, nap = (call("bash", command=command, timeout=600) for command in ("yes >/dev/null", "sleep 600"))
    with Referee(replies(busy, nap, fix(), done())) as api:
        app = App(tmp_path, api.url)
        (stand_in := app.folder / awake.INHIBIT[0]).write_text("#!/bin/sh\nexec cat - /awake\n")
        stand_in.chmod(0o755)
        app.env["PATH"] = f"{app.folder}:{app.env['PATH']}"
        with app.serve() as server:
            with Redis(unix_socket_path=str(app.home / "private/redis.sock")) as store:
                store.rpush("rq:queue:runs", "1-stale", "9-stale")
            run = queue(app, tmp_path)
            until(lambda: running(server, "yes"), app.logs)
            until(lambda: float(app.cli("shell", "-v0", "-c", LOAD).stdout) > 10)

            inhibitor, first = until(lambda: running(server, "cat", "-", "/awake")), scheduler_of(app)
            first.kill()
            until(lambda: is_gone(inhibitor), "the inhibitor to go with its scheduler", 5)

            psutil.Process(int(sql(app, "SELECT owner FROM runs_run")[0].rpartition(":")[2])).kill()
            command = until(lambda: running(server, "sleep", "600"), app.logs, lease.TERM.seconds - 4)
            inhibitor = until(lambda: running(server, "cat", "-", "/awake"))
            assert scheduler_of(app) != first

            sql(app, "INSERT INTO django_migrations VALUES (NULL, 'runs', '9999_newer', '2030-01-01')")
            until(lambda: "exited with 75" in server.output, app.logs)
            assert is_gone(command) and sql(app, "SELECT status, lease_until FROM runs_run") == ("queued", None)
            until(lambda: "web was ended" in server.output or "web exited" in server.output)
            sql(app, "DELETE FROM django_migrations WHERE name = '9999_newer'")
            app.wait_for(run, "verified")
            until(lambda: not running(server, "cat", "-", "/awake"), "the machine to be let sleep", 10)
    assert not api.refusals


def test_a_migration_waits_for_the_workers_to_stop_and_a_horses_exception_is_recorded(tmp_path):
    app = App(tmp_path)
    queue(app, tmp_path)
    with App(tmp_path / "host").serve():
        app.env["REDIS_URL"] = f"unix://{redis_socket(tmp_path / 'host/data')}?db=1"
        with app.start("shell", "-c", RAISING) as worker:
            said = partial(sql, app, "SELECT crash || reason FROM runs_run")
            until(lambda: "ZeroDivisionError" in said()[0], lambda: worker.output)
        with app.start("worker") as worker:
            until(lambda: int((app.home / "private/steward.lock").read_text() or 0) in pids(worker))
            upgrade = "from runs.maintenance import schema; schema.upgrade(is_new=False)"
            assert app.cli("shell", "-c", upgrade).returncode == 0
            assert worker.process.wait(1) == 75 and "upgraded" in worker.output


def pids(server):
    return [process.pid for process in psutil.Process(server.process.pid).children()]


def test_a_failing_periodic_task_stops_no_other_and_is_logged_once(scenario, settings, monkeypatch, caplog):
    ticks = []
    settings.TASK_WORKERS = {}
    monkeypatch.setattr(tasks, "EVERY_SECOND", (lambda: 1 / 0, lambda: ticks.append(1)))
    monkeypatch.setattr(scheduler, "TICK_S", 0.02)
    scenario.queue()
    scheduler.serve(lambda: len(ticks) > 5)
    assert caplog.text.count("A periodic task failed") == 1


def test_the_scheduler_rests_only_while_nothing_is_due(scenario):
    run = scenario.queue()
    Run.objects.update(wake_at=now() + timedelta(seconds=30))
    Preflight.objects.update(free_at=now())
    assert tasks.are_waiting(), "its preflight"
    Preflight.objects.update(stage="done")
    for fields, expected in (
        ({}, False),
        ({"wake_at": now() - timedelta(milliseconds=5)}, True),
        ({"wake_at": None, "status": "running"}, True),
        ({"status": "waiting"}, False),
        ({"status": "verified"}, False),
    ):
        Run.objects.update(**fields)
        assert tasks.are_waiting() == expected, fields
    Draft.objects.create(project=run.project, text="Fix it")
    assert tasks.are_waiting()
    Draft.objects.update(created=now() - 2 * drafting.PATIENCE)
    assert not tasks.are_waiting()
    Decision.objects.create(run=run, kind="accept", ended=now(), free_at=now())
    assert tasks.are_waiting()


def test_only_work_that_can_start_by_itself_tonight_keeps_the_machine_awake(scenario):
    scenario.queue()
    for fields, expected in (
        ({}, True),
        ({"wait_reason": "The queue is paused."}, False),
        ({"wake_at": now() + awake.TONIGHT / 2}, True),
        ({"wake_at": now() + awake.TONIGHT * 2}, False),
        ({"wake_at": None, "wait_reason": "", "status": "waiting"}, False),
    ):
        Run.objects.update(**fields)
        assert awake.has_work() == expected, fields
