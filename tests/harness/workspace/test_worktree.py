"""A merge into the user's checkout is stopped by a real SIGKILL, while git writes its files."""

import os
import signal
import subprocess
import sys
import time

import pytest

from agentdesk.harness.errors import UserError
from agentdesk.harness.workspace import branch_updates, worktree
from support.repos import commit, git, write

MERGE = """
import sys
from pathlib import Path
from agentdesk.harness.workspace import Store, branch_updates
branch_updates.advance(Store(Path(sys.argv[1]), sys.argv[2]), "main", *sys.argv[3:])
"""
NEW = {f"many/{number:03}.txt": f"line {number}\n" * 9 for number in range(200)}


@pytest.fixture
def commits(repo, store):
    tip = commit(repo, {".gitattributes": "many/100.txt filter=wait\n", "edited": "old", "gone": "x", "mine": "x"})
    git(repo, "switch", "-qc", "work")
    (repo / "gone").unlink()
    work = commit(repo, NEW | {"edited": "new", "gone/inside": "x"})
    git(repo, "switch", "-q", "main")
    store.fetch("work")
    write(repo, {"mine": "staged"})
    git(repo, "add", "mine")
    return tip, work


def kill_while_merging(repo, store, commits, tmp_path, with_git):
    """A filter holds git up halfway through the files, until `go` exists."""
    pid, go = tmp_path / "pid", tmp_path / "go"
    wait = f"echo $$ > {pid}.new; mv {pid}.new {pid}; until [ -e {go} ]; do sleep 0.05; done; cat"
    git(repo, "config", "filter.wait.smudge", wait)
    with subprocess.Popen([sys.executable, "-c", MERGE, store.folder, repo, *commits]) as process:
        while not pid.exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    if with_git:
        os.killpg(os.getpgid(int(pid.read_text())), signal.SIGKILL)
    assert (repo / ".git/index.lock").exists() and (repo / "many/099.txt").exists()
    go.touch()


@pytest.mark.parametrize("with_git", [True, False])
def test_a_merge_that_was_killed_finishes(repo, store, commits, tmp_path, with_git):
    kill_while_merging(repo, store, commits, tmp_path, with_git)
    if with_git:
        write(repo, {"many/099.txt": "line 9"})  # It was half written.
    worktree.recover(store)
    assert git(repo, "status", "--short") == "M  mine"
    assert branch_updates.advance(store, "main", *commits) == with_git
    assert (git(repo, "rev-parse", "HEAD"), git(repo, "status", "--short")) == (commits[1], "M  mine")
    assert not list((repo / ".git").glob("*.lock"))


def test_only_an_edit_made_after_the_crash_is_called_the_users(repo, store, commits, tmp_path):
    kill_while_merging(repo, store, commits, tmp_path, with_git=True)
    write(repo, {"many/007.txt": "my edit"})
    worktree.recover(store)
    with pytest.raises(UserError, match=r"uncommitted work in many/007\.txt, in"):
        branch_updates.advance(store, "main", *commits)
    assert (repo / "many/007.txt").read_text() == "my edit"


def test_the_lock_of_another_git_is_left_alone(repo, store, commits):
    write(repo, {".git/index.lock": ""})
    with pytest.raises(UserError, match="Another git"):
        branch_updates.advance(store, "main", *commits)
    assert (repo / ".git/index.lock").exists() and not (repo / "many").exists()
