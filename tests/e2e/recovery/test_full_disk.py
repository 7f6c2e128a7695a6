"""The data folder is on a real file system of its own, which a file then fills to the last byte."""

import errno
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from django.test import RequestFactory

from agentdesk.harness.workspace import Store
from agentdesk.harness.workspace.git import GitError
from released.archive import signed_in
from runs.maintenance import capacity
from runs.queue import lease
from runs.views import run as run_views
from support.app import App, until
from support.referee import Referee, call
from support.repos import make_repo
from support.scenario import FILES, done, fix, replies, spec

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It needs a mount namespace.")

FULL = "The disk is full."
SIZE = 560_000_000  # a little more than a run needs to start


class SmallDisk(App):
    """Its commands run in a mount namespace, where the data folder is a tmpfs."""

    def __init__(self, tmp_path, holder):
        super().__init__(tmp_path)
        self.seen_from_outside = Path(f"/proc/{holder}/root{self.home}")
        enter = tmp_path / "agentdesk"
        namespace = f"{shutil.which('nsenter')} -t {holder} -U -m --preserve-credentials --wd=."
        enter.write_text(f'#!/bin/sh\nexec {namespace} {self.program} "$@"\n')
        enter.chmod(0o755)
        self.program = str(enter)
        self.repo = make_repo(tmp_path / "repo", FILES)
        (self.folder / "task.md").write_text(spec())

    def fill(self):
        with (self.seen_from_outside / "filler").open("ab", buffering=0) as filler:
            # An allocation that does not fit is undone, and the disk would then be full twice.
            nearly_all = shutil.disk_usage(self.seen_from_outside).free - 1_000_000
            with suppress(OSError):
                os.posix_fallocate(filler.fileno(), filler.tell(), nearly_all)
            with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
                while True:
                    filler.write(bytes(4096))

    def make_room(self):
        (self.seen_from_outside / "filler").unlink()

    def workspace_has(self, name):
        return any(self.seen_from_outside.glob(f"runs/1/*/work/{name}"))

    def logs(self):
        return "".join(path.read_text() for path in self.seen_from_outside.glob("logs/*.log"))


@pytest.fixture
def app(tmp_path):
    (tmp_path / "data").mkdir()
    mount = f"mount -t tmpfs -o size={SIZE},mode=700 tmpfs {tmp_path / 'data'} && echo mounted && read _"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "-Urm", "sh", "-c", mount], **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip("This machine does not let a user mount a tmpfs.")
        yield SmallDisk(tmp_path, holder.pid)


@contextmanager
def model(app, script):
    with Referee(script) as api:
        app.env["ANTHROPIC_BASE_URL"] = api.url
        yield api
    assert not api.refusals


@pytest.mark.parametrize("has_reserve", [True, False])
def test_under_serve_the_page_says_why_the_run_waits_and_it_goes_on_once_there_is_room(app, has_reserve):
    def script():
        yield call("bash", command="touch begun; sleep 100")
        yield fix()
        yield done()

    with model(app, script()), app.serve() as server, signed_in(server) as browser:
        app.cli("queue", "task.md", "--repo", app.repo)
        until(lambda: app.workspace_has("begun"), app.logs)
        if not has_reserve:  # as when another program takes that space too, so that the database cannot grow
            os.link(app.seen_from_outside / "reserve", app.seen_from_outside / "taken")
        app.fill()
        if has_reserve:
            assert FULL in app.wait_for(1, "paused")["reason"]
        else:
            time.sleep(5)  # for every process to meet it
        page = browser.get("/runs/1").text
        assert FULL in page and "Paused</span>" in page and "Running</span>" not in page
        app.make_room()
        assert app.wait_for(1, "verified", "needs_review", "failed")["status"] == "verified"
    assert server.output.count(FULL) == 1
    assert "Traceback" not in server.output + app.logs()


@pytest.mark.parametrize("moment", ["an edit", "the checks", "the delivery"])
def test_a_run_in_the_foreground_waits_and_then_ends_verified(app, moment):
    def fill_before(now):
        if moment == now:
            app.fill()

    def script():
        yield call("bash", command="true")
        fill_before("an edit")
        if any((yield fix()).errors):  # its outcome was unknown
            yield fix()
        fill_before("the checks")
        yield done()

    def reviewer(role, seen):
        if not (app.seen_from_outside / "reviewed").exists():
            (app.seen_from_outside / "reviewed").touch()
            fill_before("the delivery")
        return call("report", findings=[])

    with model(app, script()) as api:
        api.aside = reviewer
        with app.start("run", "task.md", "--repo", app.repo) as running:
            until(lambda: FULL in running.output, lambda: running.output)
            assert app.json("show", 1)["status"] == "paused"
            app.make_room()
            assert running.process.wait(60) == 0, running.output
    assert "Traceback" not in running.output
    changed = {"path": "answer.txt", "status": "modified", "added": 1, "removed": 1, "old_path": ""}
    assert app.json("show", 1)["files"] == [changed]


def test_a_new_data_folder_on_a_full_disk_is_refused_in_one_line(app):
    app.fill()
    assert app.cli("list").stderr.endswith("No space left on device. Set AGENTDESK_HOME.\n")


def test_a_command_that_cannot_write_says_so_in_one_line(app):
    app.cli("list")
    for _ in range(2):  # the second time, the reserved space is gone too
        app.fill()
        ran = app.cli("run", "task.md", "--repo", app.repo)
        assert ran.returncode and "is full. Free some space" in ran.stderr and ran.stderr.count("\n") == 1, ran.stderr


def test_a_run_whose_pause_could_not_be_stored_is_not_shown_as_running(scenario, monkeypatch):
    lease.claim(scenario.queue().pk, lease.due())
    request = RequestFactory().get("/")
    assert "Running</span>" in run_views.page(request, scenario.id).text
    monkeypatch.setattr(capacity, "free_disk", lambda: 0)
    page = run_views.page(request, scenario.id).text
    assert FULL in page and "Paused</span>" in page and "Running</span>" not in page


def test_git_failing_for_want_of_space_does_not_end_the_run(scenario, monkeypatch):
    def fail(*_, **__):
        full.setattr(capacity, "free_disk", lambda: 0)
        raise GitError("unable to write loose object file")

    with monkeypatch.context() as full:
        full.setattr(Store, "deliver", fail)
        assert scenario(replies(fix(), done()))["status"] == "paused"
    assert scenario.work()["status"] == "verified" and scenario.delivered("answer.txt") == "42"
