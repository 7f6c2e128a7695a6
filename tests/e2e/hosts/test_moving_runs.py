"""Runs that change hosts, in the test's own process."""

import os
import subprocess

import psutil
import pytest
from django.utils import timezone

from agentdesk.harness import events as ev
from agentdesk.harness.workspace.transfer import CheckpointRemote
from runs import actions
from runs.maintenance import pruning
from runs.models import Host, Run, transitions
from runs.projects import secrets
from runs.queue import dispatch, hosts, lease
from runs.review import decisions, reading
from support.referee import call
from support.repos import git, make_repo
from support.repos import write as write_files
from support.scenario import FILES, PATH, done, fix, give_up, replies, spec
from support.tasks import claim_next


@pytest.fixture
def on(scenario, settings, monkeypatch):
    """Changes the host that this process is. The one before is away."""

    def on(host):
        settings.HOST, settings.HOME = host, scenario.folder / host
        (settings.HOME / "private").mkdir(parents=True, exist_ok=True)
        Host.objects.update(seen=timezone.now() - hosts.LOST_AFTER)
        hosts.beat()

    monkeypatch.setenv("PATH", PATH)
    make_repo(scenario.repo, FILES)
    on("a")
    return on


def queue(scenario, **options):
    scenario.id = actions.queue(actions.create_run(actions.find_project(f"file://{scenario.repo}"), spec(**options))).pk


def write(name):
    return call("create_file", path=name, content="text\n")


def test_a_host_that_gets_a_run_back_does_not_use_its_stale_workspace(scenario, on):
    scenario.serve(replies(write("a.txt"), give_up(), write("b.txt"), give_up(), fix(), done()))
    queue(scenario)
    scenario.work()
    on("b")
    scenario.reply("Go on.")
    on("a")
    assert scenario.reply("Go on.")["status"] == "verified"
    assert scenario.changed() == ["a.txt", "answer.txt", "b.txt"]


def test_the_agent_and_the_user_are_told_of_checkpoints_that_never_got_out(scenario, on):
    hook = scenario.repo / ".git/hooks/pre-receive"
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    on("b")
    scenario.serve(
        replies(write("lost.txt"), fix(), call("bash", command="sleep 2").but(delay_s=0.2), *[give_up()] * 2)
    )
    queue(scenario)
    scenario.work()
    assert any("could not be pushed" in alert.text for alert in scenario.events("alerted"))
    hook.unlink()
    on("a")
    scenario.reply("Go on.")
    assert any("edits that you remember making are missing" in told.text for told in scenario.events("told"))
    assert not (scenario.workspace / "lost.txt").exists()


def test_a_run_waits_if_its_work_cannot_be_fetched(scenario, on):
    scenario.serve(replies(write("a.txt"), give_up()))
    queue(scenario)
    scenario.work()
    on("b")
    scenario.repo.rename(scenario.folder / "elsewhere")
    assert scenario.reply("Go on.")["status"] == "paused" and not scenario.events("rewound")
    (scenario.folder / "elsewhere").rename(scenario.repo)
    scenario.serve(replies(fix(), done()))
    assert scenario.reply("It is back.")["status"] == "verified" and scenario.changed() == ["a.txt", "answer.txt"]


def test_a_takeover_spares_a_pid_that_was_recorded_on_another_host(scenario, on):
    scenario.serve(replies(fix(), done()))
    queue(scenario)
    with subprocess.Popen(["sleep", "60"]) as bystander:
        try:
            sandboxed = ev.SandboxStarted(bystander.pid, psutil.Process(bystander.pid).create_time())
            scenario.run.events.create(
                seq=1, kind="jailed", agent=ev.MAIN, at=timezone.now(), data=ev.encode(sandboxed)
            )
            Run.objects.update(last_seq=1)
            on("b")
            assert scenario.work()["status"] == "verified" and bystander.poll() is None
        finally:
            bystander.kill()


def test_the_web_host_shows_accepts_and_chains_on_work_that_was_done_elsewhere(scenario, on):
    scenario.serve(replies(fix(), done()))
    queue(scenario)
    on("b")
    scenario.work()
    first = scenario.run
    on("c")
    scenario.serve(replies(write("next.txt"), done()))
    queue(scenario, title="Next")
    Run.objects.filter(pk=scenario.id).update(after=first)
    scenario.work()
    assert scenario.changed() == ["answer.txt", "next.txt"]
    on("d")
    assert [change.path for change in reading.changes(first, first.commit).values()] == ["answer.txt"]
    on("a")
    git(scenario.repo, "checkout", "-q", "--detach")
    decisions.decide(first, "accept", first.commit)
    claim_next("decision")()
    assert git(scenario.repo, "show", "main:answer.txt") == "42", transitions.decision_on(first).text


def test_a_host_is_not_offered_a_run_whose_repo_or_secret_it_lacks(scenario, on):
    by_path = scenario.queue().pk
    secrets.keep(project := actions.find_project(f"file://{scenario.repo}"), "TOKEN", "made-up-value")
    queue(scenario, env="[TOKEN]")
    with_secret = scenario.id
    queue(scenario)
    on("b")
    assert dispatch.survey() == [scenario.id] and not lease.claim(by_path, lease.due())
    secrets.keep(project, "TOKEN", "made-up-value")
    assert dispatch.survey() == [with_secret, scenario.id]


def test_nothing_is_pushed_but_the_branch_while_there_is_one_host(scenario, on, monkeypatch):
    pushes = []
    monkeypatch.setattr(CheckpointRemote, "push", lambda *args: pushes.append(args))
    scenario.serve(replies(fix(), call("bash", command="sleep 1.2").but(delay_s=0.2), done()))
    queue(scenario)
    assert scenario.work()["status"] == "verified" and not pushes


def test_any_text_can_be_stored_and_searched_for(scenario):
    run = scenario.queue()
    Run.objects.update(reason="a\0b", title="long" * 100, frozen=run.frozen | {"note": ["a\0b"]})
    assert Run.objects.filter(reason="a\0b").get().frozen["note"][0][::2] == "ab"


def test_pruning_takes_old_locks_and_caches_but_no_part_of_a_cache_in_use(scenario):
    project = scenario.project()
    old = ["locks/1.flock", "code-cache/old.sqlite3", "code-cache/used.flock", "code-cache/used.sqlite3"]
    write_files(project.folder, dict.fromkeys([*old, "code-cache/used.sqlite3-wal"], ""))
    for name in old:
        os.utime(project.folder / name, (0, 0))
    assert pruning.prune_project(project) == 2
    assert {path.name.partition(".")[0] for path in project.folder.glob("*/*")} == {"used"}
