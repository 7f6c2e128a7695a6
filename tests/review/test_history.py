"""What reaches a branch or a remote is what the report describes, however the user merges."""

import json
import shutil
import subprocess
import sys

import pytest
from django.template.loader import render_to_string

from agentdesk.harness.errors import Problem
from agentdesk.harness.workspace import Store
from agentdesk.harness.workspace.relay import Relay
from deciding import add_file, cli, refusal, tip
from night import FILES, done, fix, give_up, replies, spec
from referee import call
from repos import commit, git, make_repo, write
from runs import actions

GH = """#!{python}
import json, pathlib, sys
log, verb = pathlib.Path({log!r}), sys.argv[2]
if not any(word.startswith(("--repo=github.com/", "--repo=/", "--repo=file:")) for word in sys.argv):
    sys.exit("error connecting to the host")
if verb != "list":
    log.write_text(json.dumps({{"words": sys.argv[2:], "body": sys.stdin.read()}}))
if log.exists():
    print("https://example.com/pull/1")
"""
# A filter kills this program and then git, which has a process group of its own.
DYING_MERGE = """
import os, sys
from pathlib import Path
from agentdesk.harness.workspace import Store, landing
store = Store(Path(sys.argv[1]), sys.argv[2])
store.checkout.run("config", "filter.crash.smudge", f"kill -KILL {os.getpid()} 0")
landing.advance(store, "main", *sys.argv[3:])
"""


def sh(command):
    return call("bash", command=command)


def corrected():
    return replies(fix(), add_file(), done(), sh("rm new.txt"), done())


def files(repo, branch="main"):
    return set(git(repo, "ls-tree", "--name-only", branch).split())


@pytest.fixture
def remote(night, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", make_repo(night.repo, FILES), remote := tmp_path / "remote.git")
    git(night.repo, "remote", "add", "origin", remote)
    return remote


@pytest.fixture
def pull_request(tmp_path, monkeypatch):
    """Installs a stand-in for `gh`. The result gives the last call that wrote a pull request."""
    log = tmp_path / "pull-request.json"
    write(tmp_path, {"bin/gh": GH.format(python=sys.executable, log=str(log))})
    (tmp_path / "bin/gh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    monkeypatch.setattr("night.PATH", str(tmp_path / "bin") + ":" + sys.modules["night"].PATH)
    return lambda: json.loads(log.read_text())


def run_on_url(night, remote, script):
    night.serve(script)
    night.id = actions.queue(actions.create_run(actions.find_project(remote.as_uri()), spec())).pk
    return night.work()


def merge(repo, branch, how):
    if how == "squash":
        git(repo, "merge", "--squash", branch)
        commit(repo, {}, "Squashed")
    elif how == "rebase":
        git(repo, "switch", "-qC", "rebased", branch)
        git(repo, "rebase", "--force-rebase", "main")
        git(repo, "switch", "-qC", "main")
    else:
        git(repo, "merge", "--no-ff", "-m", "Merged", branch)


@pytest.mark.parametrize(
    ("how", "moves", "again"),
    [
        ("merge", True, "merge"),
        ("squash", False, "squash"),
        ("squash", False, "rebase"),
        ("squash", True, "accept"),
        ("rebase", True, "accept"),
    ],
)
def test_a_correction_survives_any_way_of_merging(night, how, moves, again):
    night(corrected())
    first, repo = night.run, night.repo
    if moves:
        commit(repo, {"mine.txt": "x"})
    merge(repo, first.branch, how)
    if moves:
        commit(repo, {"answer.txt": "42\nmine\n"})
    findings = night.reply("Remove new.txt")["findings"]
    assert (night.run.branch, git(repo, "merge-base", first.branch, first.commit)) == (first.branch, first.commit)
    assert any("would miss" in one["text"] for one in findings) == (again == "accept")
    if again == "accept":
        assert "Merged into" in cli("accept", night.id)
    else:
        merge(repo, first.branch, again)
    assert files(repo) == {*FILES, *["mine.txt"] * moves}
    assert (repo / "answer.txt").read_text() == "42\n" + "mine\n" * moves


def test_a_pull_request_after_a_squash_shows_the_correction(night, remote, pull_request):
    night(corrected())
    branch = night.run.branch
    cli("pr", night.id)
    git(night.folder, "clone", "-q", remote, other := night.folder / "other")
    commit(other, {"theirs.txt": "x"})
    merge(other, f"origin/{branch}", "squash")
    git(other, "push", "-q")
    night.reply("Remove new.txt")
    cli("pr", night.id)
    assert git(remote, "diff", "--name-status", f"main...{branch}") == "D\tnew.txt"


def test_a_commit_that_the_remote_dropped_is_not_published_again(night, remote):
    leak = commit(night.repo, {"password.txt": "hunter2"})
    git(night.repo, "push", "-q", "origin", "main", "main:agentdesk/99-other")

    def script():
        yield fix()
        git(night.repo, "push", "-qf", "origin", "main^:main")
        yield from replies(done(), fix(), done())

    result = run_on_url(night, remote, script())
    assert (result["status"], night.run.branch) == ("needs_review", "")
    assert "publish it again" in night.run.reason and "does not hold" in refusal("accept", night.id)
    cli("accept", night.id, "--hand-back")
    night.id = night.run.followups.get().pk
    assert night.work()["status"] == "verified"
    assert git(remote, "branch", "--contains", leak) == "agentdesk/99-other"


def test_an_ending_that_the_remote_dropped_is_not_the_parent_of_the_next(night, remote):
    run_on_url(night, remote, corrected())
    git(remote, "branch", "-D", night.run.branch)
    night.reply("Remove new.txt")
    assert tip(remote, f"{night.run.branch}^") == night.run.base


def test_checkpoints_for_other_hosts_do_not_keep_a_dropped_commit(night, remote, tmp_path):
    leak = commit(night.repo, {"password.txt": "hunter2"})
    git(night.repo, "push", "-q", "origin", "main")
    store = Store(tmp_path / "store", remote.as_uri())
    relay, work = Relay(store, "1", "host"), store.squash(store.fetch().commit, leak, "Work")
    relay.push(leak, work)
    git(night.repo, "push", "-qf", "origin", "main^:main")
    with pytest.raises(Problem, match="publish it again"):
        relay.push(leak, work)
    assert git(remote, "for-each-ref", "--contains", leak) == ""


def test_accept_finishes_after_git_was_killed_while_writing(night):
    night(replies(fix(), sh("mkdir many; for n in $(seq 100 199); do echo $n > many/$n; done"), done()))
    write(night.repo, {".git/info/attributes": "many/150 filter=crash\n"})
    store = night.run.project.store
    arguments = [store.folder, night.repo, night.run.base, night.run.commit]
    subprocess.run([sys.executable, "-c", DYING_MERGE, *arguments], check=False, start_new_session=True)
    assert (night.repo / "many/149").exists() and (night.repo / ".git/index.lock").exists()
    git(night.repo, "config", "--unset", "filter.crash.smudge")
    assert "Merged into" in cli("accept", night.id)
    assert (tip(night.repo), git(night.repo, "status", "--short")) == (night.run.commit, "")


def test_discarded_work_is_not_in_the_history_of_the_next_ending(night):
    night(corrected())
    cli("discard", night.id)
    night.reply("Remove new.txt")
    assert tip(night.repo, f"{night.run.branch}^") == night.run.base


def test_a_squash_that_was_taken_back_does_not_return_with_the_correction(night):
    night(corrected())
    merge(night.repo, night.run.branch, "squash")
    night.reply("Remove new.txt")
    git(night.repo, "reset", "-q", "--hard", "HEAD^")
    assert "does not hold" in refusal("accept", night.id)


def test_an_unreachable_remote_still_gives_the_command_that_gets_the_work(night, remote):
    run_on_url(night, remote, corrected())
    remote.rename(night.folder / "away")
    assert night.reply("Remove new.txt")["status"] == "needs_review"
    assert "git fetch" in night.run.reason


def test_the_users_own_commit_on_the_branch_is_never_left_out(night, remote, pull_request):
    night(corrected())
    branch, repo = night.run.branch, night.repo
    git(repo, "switch", "-q", branch)
    commit(repo, {"fix.txt": "mine"})
    git(repo, "switch", "-q", "main")
    assert all("did not make" in refusal(verb, night.id) for verb in ("accept", "pr"))
    assert any("without any commit that you added" in one["text"] for one in night.reply("Remove it")["findings"])
    assert "did not make" in refusal("accept", night.id)
    merge(repo, branch, "squash")
    cli("accept", night.id)
    assert files(repo) == {*FILES, "fix.txt"}


def test_a_pull_request_does_not_carry_a_parents_work(night, remote, pull_request):
    night(replies(fix(), done(followups=["Add a file."]), add_file(), *[done()] * 4))
    first = night.run
    night.id = actions.follow_up(first, 0).pk
    night.work()
    assert f"builds on run {first.pk}" in refusal("pr", night.id)
    cli("discard", first.pk)
    assert "turned down" in refusal("pr", night.id)
    cli("discard", first.pk, "--undo")
    merge(night.repo, first.branch, "squash")
    assert "Push main first" in refusal("pr", night.id)
    assert git(remote, "branch") == "* main"
    git(night.repo, "push", "-q", "origin", "main")
    cli("pr", night.id)
    assert git(remote, "diff", "--name-only", f"main...{night.run.branch}") == "new.txt"


@pytest.mark.parametrize("is_url", [False, True])
def test_an_open_pull_request_changes_only_when_asked_and_its_text_with_it(night, remote, pull_request, is_url):
    script = replies(fix(), done(), sh("echo 43 > answer.txt"), give_up(), give_up())
    run_on_url(night, remote, script) if is_url else night(script)
    first = night.run
    cli("pr", night.id)
    assert "Verified" in pull_request()["body"]
    assert night.reply("Go on")["status"] == "blocked"
    assert tip(remote, first.branch) == first.commit
    assert "changed since" in refusal("pr", night.id, "--commit", first.commit)
    page = render_to_string("review/actions.html", {"run": night.run})
    assert 'decision/pr" hx-confirm="This work is unfinished.' in page
    assert "not verified" in cli("pr", night.id)
    assert tip(remote, first.branch) == night.run.commit
    assert pull_request()["words"][0] == "edit" and "Verified" not in pull_request()["body"]


def test_a_reviewers_commit_on_a_pull_request_is_not_overwritten(night, remote, pull_request):
    night(corrected())
    branch = night.run.branch
    cli("pr", night.id)
    git(night.folder, "clone", "-qb", branch, remote, other := night.folder / "other")
    theirs = commit(other, {"theirs.txt": "x"})
    git(other, "push", "-q")
    night.reply("Remove new.txt")
    assert "did not make" in refusal("pr", night.id)
    assert tip(remote, branch) == theirs


def test_a_new_status_for_the_same_files_is_a_new_commit(night):
    night(replies(fix(), done(), done(), give_up(), give_up()))
    seen = night.run.commit
    night.reply("Are you sure?")
    assert night.run.commit == seen
    assert night.reply("Really?")["status"] == "blocked"
    assert "changed since" in refusal("accept", night.id, "--commit", seen)


@pytest.mark.skipif(not shutil.which("ssh"), reason="needs ssh")
@pytest.mark.parametrize("url", ["git@github-work:o/r.git", "ssh://git@github-work:443/o/r"])
def test_an_ssh_alias_is_resolved_and_gh_is_asked_before_the_push(night, remote, pull_request, tmp_path, url):
    config = tmp_path / "ssh-config"
    write(tmp_path, {"ssh-config": "", "bin/ssh": f'#!/bin/sh\nexec {shutil.which("ssh")} -F {config} "$@"\n'})
    write(tmp_path, {"bin/transport": f'#!/bin/sh\nfor last; do :; done\nexec "${{last%% *}}" {remote}\n'})
    for name in ("ssh", "transport"):
        (tmp_path / "bin" / name).chmod(0o755)
    git(night.repo, "config", "core.sshCommand", tmp_path / "bin/transport")
    git(night.repo, "config", "ssh.variant", "ssh")
    git(night.repo, "remote", "set-url", "origin", url)
    night(replies(fix(), done()))
    assert "error connecting" in refusal("pr", night.id)
    assert git(remote, "branch") == "* main"
    config.write_text("Host github-work\n  HostName ssh.github.com\n")
    cli("pr", night.id)
    assert "--repo=github.com/o/r" in pull_request()["words"]
