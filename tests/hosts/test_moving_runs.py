"""Runs that change hosts, in the test's own process."""

import os
import subprocess

import psutil
import pytest
from django.utils import timezone

from agentdesk.harness import events as ev
from agentdesk.harness.workspace.relay import Relay
from night import FILES, PATH, done, fix, give_up, replies, spec
from referee import call
from repos import git, make_repo
from repos import write as write_files
from runs import actions, hosts, lease, review, scheduling, secrets
from runs.models import Host, Run
from runs.review import decisions, reading
from runs.upkeep import pruning


@pytest.fixture
def on(night, settings, monkeypatch):
    """Changes the host that this process is. The one before is away."""

    def on(host):
        settings.HOST, settings.HOME = host, night.folder / host
        (settings.HOME / "private").mkdir(parents=True, exist_ok=True)
        Host.objects.update(seen=timezone.now() - hosts.LOST_AFTER)
        hosts.beat()

    monkeypatch.setenv("PATH", PATH)
    make_repo(night.repo, FILES)
    on("a")
    return on


def queue(night, **options):
    night.id = actions.queue(actions.create_run(actions.find_project(f"file://{night.repo}"), spec(**options))).pk


def write(name):
    return call("create_file", path=name, content="text\n")


def test_a_host_that_gets_a_run_back_does_not_use_its_stale_workspace(night, on):
    night.serve(replies(write("a.txt"), give_up(), write("b.txt"), give_up(), fix(), done()))
    queue(night)
    night.work()
    on("b")
    night.reply("Go on.")
    on("a")
    assert night.reply("Go on.")["status"] == "verified"
    assert night.changed() == ["a.txt", "answer.txt", "b.txt"]


def test_the_agent_and_the_user_are_told_of_checkpoints_that_never_got_out(night, on):
    hook = night.repo / ".git/hooks/pre-receive"
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    on("b")
    night.serve(replies(write("lost.txt"), fix(), call("bash", command="sleep 2").but(delay_s=0.2), *[give_up()] * 2))
    queue(night)
    night.work()
    assert any("could not be pushed" in alert.text for alert in night.events("alerted"))
    hook.unlink()
    on("a")
    night.reply("Go on.")
    assert any("edits that you remember making are missing" in told.text for told in night.events("told"))
    assert not (night.workspace / "lost.txt").exists()


def test_a_run_waits_if_its_work_cannot_be_fetched(night, on):
    night.serve(replies(write("a.txt"), give_up()))
    queue(night)
    night.work()
    on("b")
    night.repo.rename(night.folder / "elsewhere")
    assert night.reply("Go on.")["status"] == "paused" and not night.events("rewound")
    (night.folder / "elsewhere").rename(night.repo)
    night.serve(replies(fix(), done()))
    assert night.reply("It is back.")["status"] == "verified" and night.changed() == ["a.txt", "answer.txt"]


def test_a_takeover_spares_a_pid_that_was_recorded_on_another_host(night, on):
    night.serve(replies(fix(), done()))
    queue(night)
    with subprocess.Popen(["sleep", "60"]) as bystander:
        try:
            jailed = ev.Jailed(bystander.pid, psutil.Process(bystander.pid).create_time())
            night.run.events.create(seq=1, kind="jailed", agent=ev.MAIN, at=timezone.now(), data=ev.encode(jailed))
            Run.objects.update(last_seq=1)
            on("b")
            assert night.work()["status"] == "verified" and bystander.poll() is None
        finally:
            bystander.kill()


def test_the_web_host_shows_accepts_and_chains_on_work_that_was_done_elsewhere(night, on):
    night.serve(replies(fix(), done()))
    queue(night)
    on("b")
    night.work()
    first = night.run
    on("c")
    night.serve(replies(write("next.txt"), done()))
    queue(night, title="Next")
    Run.objects.filter(pk=night.id).update(after=first)
    night.work()
    assert night.changed() == ["answer.txt", "next.txt"]
    on("d")
    assert [change.path for change in reading.changes(first, first.commit)] == ["answer.txt"]
    on("a")
    git(night.repo, "checkout", "-q", "--detach")
    decisions.decide(first, "accept", first.commit)
    review.claim_errand()()
    assert git(night.repo, "show", "main:answer.txt") == "42", decisions.current(first).text


def test_a_host_is_not_offered_a_run_whose_repo_or_secret_it_lacks(night, on):
    by_path = night.queue().pk
    secrets.keep(project := actions.find_project(f"file://{night.repo}"), "TOKEN", "made-up-value")
    queue(night, env="[TOKEN]")
    with_secret = night.id
    queue(night)
    on("b")
    assert scheduling.survey() == [night.id] and not lease.claim(by_path, lease.due())
    secrets.keep(project, "TOKEN", "made-up-value")
    assert scheduling.survey() == [with_secret, night.id]


def test_nothing_is_pushed_but_the_branch_while_there_is_one_host(night, on, monkeypatch):
    pushes = []
    monkeypatch.setattr(Relay, "push", lambda *args: pushes.append(args))
    night.serve(replies(fix(), call("bash", command="sleep 1.2").but(delay_s=0.2), done()))
    queue(night)
    assert night.work()["status"] == "verified" and not pushes


def test_any_text_can_be_stored_and_searched_for(night):
    run = night.queue()
    Run.objects.update(reason="a\0b", title="long" * 100, frozen=run.frozen | {"note": ["a\0b"]})
    assert Run.objects.filter(reason="a\0b").get().frozen["note"][0][::2] == "ab"


def test_pruning_takes_old_locks_and_caches_but_no_part_of_a_cache_in_use(night):
    project = night.project()
    old = ["locks/1.flock", "code-cache/old.sqlite3", "code-cache/used.flock", "code-cache/used.sqlite3"]
    write_files(project.folder, dict.fromkeys([*old, "code-cache/used.sqlite3-wal"], ""))
    for name in old:
        os.utime(project.folder / name, (0, 0))
    assert pruning.prune_project(project) == 2
    assert {path.name.partition(".")[0] for path in project.folder.glob("*/*")} == {"used"}
