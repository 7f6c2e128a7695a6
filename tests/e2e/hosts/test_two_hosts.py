"""Real workers with data folders of their own, on one PostgreSQL and one Redis."""

import shutil
import threading
import urllib.request

import psycopg
import pytest

from e2e.recovery.process_tree import ProcessTree
from support.app import App, until
from support.referee import Referee, call
from support.repos import git, make_repo
from support.scenario import FILES, done, fix, replies, spec
from support.servers import INITDB, shared_servers

pytestmark = pytest.mark.skipif(not INITDB, reason="PostgreSQL is not installed")


@pytest.fixture
def shared():
    with shared_servers() as variables:
        yield variables


def ask(shared, query):
    with psycopg.connect(shared["DATABASE_URL"]) as database:
        rows = database.execute(query)
        return rows.fetchall() if rows.description else None


def workers_page(app):
    view = "from django.test import RequestFactory as R; from runs.views.overviews import workers"
    return app.cli("shell", "-v0", "-c", f"{view}; print(workers(R().get('/')).content.decode())").stdout


def test_a_run_whose_host_is_killed_for_good_ends_verified_on_another_with_its_earlier_edits(tmp_path, shared):
    remote, local = make_repo(tmp_path / "remote", FILES), make_repo(tmp_path / "local", FILES)
    asleep, prompts = threading.Event(), []

    def script():
        yield call("create_file", path="early.txt", content="made on the first host\n")
        asleep.set()
        seen = yield call("bash", command="sleep 100").but(delay_s=0.2)
        prompts.append(seen.prompt)
        yield fix()
        yield done()

    with Referee(script()) as api:
        first, second = App(tmp_path / "first", api.url), App(tmp_path / "second", api.url)
        first.env |= shared
        second.env |= shared
        first.json("queue", "-", "--repo", f"file://{remote}", input=spec())
        first.json("queue", "-", "--repo", local, input=spec(title="By path"))
        ask(shared, "INSERT INTO runs_host VALUES ('third', 'away', now() - interval '1 day')")
        tree = ProcessTree()
        with first.start("worker") as doomed:
            tree.adopt(doomed.process.pid)
            try:
                until(lambda: asleep.is_set() and git(remote, "for-each-ref", "refs/agentdesk"), lambda: doomed.output)
                until(lambda: len(ask(shared, "SELECT 1 FROM runs_event WHERE kind = 'called'")) == 2, "the sleep")
                until(lambda: "Fix the answer" in workers_page(first), "the run beside its worker")
            finally:
                tree.end()
        shutil.rmtree(first.home)
        # As it is half a minute later, and with the run that only the lost host can take at the head of the queue
        ask(shared, "UPDATE runs_host SET seen = seen - interval '30s'")
        ask(shared, "UPDATE runs_run SET lease_until = now(), position = -id; UPDATE runs_project SET path = '/gone'")
        with second.serve() as server:
            until(lambda: ask(shared, "SELECT 1 FROM runs_run WHERE ended IS NOT NULL"), second.logs)
            run = second.json("show", 1)
            until(lambda: not git(remote, "for-each-ref", "refs/agentdesk"), "the checkpoints' refs to go")
            browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
            browser.open(server.link).close()
            with browser.open(f"{server.url}/workers") as response:
                page = response.read().decode()
    assert run["status"] == "verified" and not api.refusals, run
    assert git(remote, "show", f"{run['branch']}:early.txt") == "made on the first host"
    assert "moved to another machine" in prompts[0]
    [(status, events, hold)] = ask(shared, "SELECT status, last_seq, hold FROM runs_run WHERE id = 2")
    assert (status, events) == ("queued", 0) and "Start `agentdesk worker` there" in hold
    assert "Load" in page and page.count("is away") == 2


def test_moving_from_sqlite_keeps_every_row_and_goes_on_counting(tmp_path, shared):
    app, repo = App(tmp_path), make_repo(tmp_path / "repo", FILES)
    with Referee(replies(fix(), done())) as api:
        app.env["ANTHROPIC_BASE_URL"] = api.url
        before = app.json("run", "-", "--repo", repo, input=spec())
    app.env |= shared
    moved = app.cli("postgres")
    assert moved.returncode == 0, moved.stderr
    assert app.json("show", 1) == before and before["status"] == "verified"
    assert app.json("queue", "-", "--repo", repo, input=spec(title="Next"))["id"] == 2
    assert "in use already" in app.cli("postgres").stderr
