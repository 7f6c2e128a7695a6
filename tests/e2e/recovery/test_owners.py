"""A run goes on exactly once, whoever else thinks that it is theirs. Workers are real processes."""

import signal
import sqlite3
import threading
from contextlib import closing, contextmanager

import psutil
import pytest
from django.db import connection
from django.utils import timezone

from agentdesk.harness.session.workspace import Workspace
from agentdesk.harness.workspace import checkout
from runs import actions
from runs.execution import jobs
from runs.models import Run
from support.app import App, until
from support.referee import Referee, call
from support.repos import git, make_repo
from support.scenario import FILES, done, fix, replies, spec

from .process_tree import ProcessTree, is_alive, send

FROZEN_S = 2
# A work horse by itself, with a lease short enough to wait for
HORSE = """
import time
from datetime import timedelta
from runs.execution import jobs
from runs.queue import lease
lease.TERM, jobs.RENEW_EVERY_S = timedelta(seconds=1), 0.2
while not (held := lease.claim(1, lease.due())):
    time.sleep(0.05)
jobs.work_under(held)
"""


class Stage:
    def __init__(self, tmp_path, api):
        self.app, self.tree = App(tmp_path, api.url), ProcessTree()
        self.repo = make_repo(tmp_path / "repo", FILES)
        self.app.json("queue", "-", "--repo", self.repo, input=spec())
        self.ledger = self.app.home / "runs" / "1" / "agent" / "work" / "ledger.txt"

    @contextmanager
    def horse(self):
        with self.app.start("shell", "-v0", "-c", HORSE) as started:
            self.tree.adopt(started.process.pid)
            try:
                yield psutil.Process(started.process.pid)
            finally:
                self.tree.end()

    def command(self, *words):
        def running():
            return [process for process in self.tree.refresh() if command_line(process) == list(words)]

        return until(running, words)

    def ask(self, query):
        with closing(sqlite3.connect(self.app.home / "private" / "agentdesk.sqlite3")) as db:
            return [row[0] for row in db.execute(query)]

    def finish(self):
        until(lambda: self.ask("SELECT ended FROM runs_run") != [None], "the run's end")
        assert self.ask("SELECT status FROM runs_run") == ["verified"]
        [branch] = git(self.repo, "branch", "--list", "--format=%(refname:short)", "agentdesk/*").split()
        return git(self.repo, "show", f"{branch}:ledger.txt").split()

    def count(self, kind):
        return len(self.ask(f"SELECT seq FROM runs_event WHERE kind = '{kind}' AND agent = 'main'"))


def command_line(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def test_a_horse_killed_before_and_after_a_commands_effect_leaves_at_most_one_line_and_one_result(tmp_path):
    seen = []

    def script():
        seen.append((yield call("bash", command="sleep 601; echo early >> ledger.txt")).result)
        seen.append((yield call("bash", command="echo late >> ledger.txt; sleep 602")).result)
        yield fix()
        yield done()

    with Referee(script()) as api:
        stage = Stage(tmp_path, api)
        for seconds in ("601", "602"):
            with stage.horse() as horse:
                [command] = stage.command("sleep", seconds)
                horse.kill()
                until(lambda command=command: not is_alive(command), "the command to die with its horse", 5)
        with stage.horse():
            assert stage.finish() == ["late"]
    assert ["outcome is unknown" in result for result in seen] == [True, True]
    assert (stage.count("called"), stage.count("returned"), api.player.repeats, api.refusals) == (4, 4, 0, [])


def test_a_horse_that_thaws_after_its_lease_has_lost_its_command_and_writes_nothing(tmp_path):
    script = replies(
        call("bash", command="echo once >> ledger.txt; sleep 601; echo never >> ledger.txt"), fix(), done()
    )
    with Referee(script) as api:
        stage = Stage(tmp_path, api)
        with stage.horse() as frozen:
            [command] = stage.command("sleep", "601")
            freeze_between_writes(stage, frozen)
            with stage.horse():
                assert stage.finish() == ["once"] and not is_alive(command)
                log, requests = stage.ask("SELECT data FROM runs_event"), len(api.log)
                send([frozen], signal.SIGCONT)
                until(lambda: not is_alive(frozen), "the old owner to leave", 10)
    assert (stage.ask("SELECT data FROM runs_event"), len(api.log), api.refusals) == (log, requests, [])
    assert stage.finish() == ["once"] and stage.count("called") == stage.count("returned") == 3


def freeze_between_writes(stage, horse):
    """A process that is frozen inside a write holds SQLite's lock until it thaws."""
    with closing(sqlite3.connect(stage.app.home / "private" / "agentdesk.sqlite3")) as db:
        db.execute("BEGIN IMMEDIATE")
        horse.suspend()
        until(lambda: horse.status() == psutil.STATUS_STOPPED)


def test_a_job_delivered_again_does_nothing_while_the_run_works_waits_or_has_ended(scenario):
    def script():
        yield call("bash", command="echo once >> ledger.txt")
        jobs.work(scenario.id)
        yield call("ask", question="Go on?")
        yield fix()
        yield done()

    assert scenario(script())["status"] == scenario.work()["status"] == "waiting"
    actions.reply(scenario.run, "Yes.")
    ended = scenario.work()
    assert ended == scenario.work() and ended["status"] == "verified"
    assert (scenario.run.fence, scenario.delivered("ledger.txt")) == (2, "once")


@pytest.mark.parametrize(("owner", "after"), [(Workspace, "close"), (checkout, "_init")])
def test_an_owner_that_thaws_while_making_the_clone_leaves_the_new_owners_files_alone(
    scenario, monkeypatch, owner, after
):
    def take_over():
        jobs.work(scenario.id)
        connection.close()

    def then_freeze(*arguments):
        monkeypatch.setattr(owner, after, real)
        result = real(*arguments)
        Run.objects.update(lease_until=timezone.now())
        successor.start()
        successor.join(FROZEN_S)
        return result

    real, successor = getattr(owner, after), threading.Thread(target=take_over)
    monkeypatch.setattr(owner, after, then_freeze)
    scenario(replies(fix(), call("ask", question="Go on?"), done()))
    successor.join()
    assert (scenario.run.status, (scenario.workspace / "answer.txt").read_text()) == ("waiting", "42\n")
