import os
import shutil
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from agentdesk.harness import events as ev
from runs import actions
from runs.maintenance import capacity, pruning
from runs.models import Run
from runs.queue import dispatch
from support.referee import call
from support.repos import git
from support.scenario import done, fix, give_up, replies


def ended(scenario, days_ago, *findings, status="blocked"):
    """A run with a clone and a branch, as the harness leaves them."""
    run = scenario.queue()
    when = timezone.now() - timedelta(days=days_ago)
    ending = ev.RunEnded("blocked", "", findings=tuple(ev.Finding(kind, "") for kind in findings))
    run.events.create(seq=1, kind=ending.kind, agent=ending.agent, at=when, data=ev.encode(ending))
    Run.objects.filter(pk=run.pk).update(status=status, ended=when)
    (run.folder / "agent").mkdir(parents=True)
    git(scenario.repo, "branch", f"agentdesk/{run.pk}")
    return run


def test_a_pruned_run_goes_on_from_its_checkpoint_in_a_packed_store(scenario, monkeypatch):
    scenario(replies(fix(), give_up(), call("bash", command="cp answer.txt copy.txt"), done()))
    store = scenario.run.project.store
    objects = store.git.text("cat-file", "--batch-all-objects", "--batch-check")
    monkeypatch.setattr(pruning, "MANY_LOOSE", 1)
    call_command("prune", days=0)
    assert not scenario.run.folder.exists() and scenario.delivered("answer.txt").strip() == "42"
    assert store.git.text("count-objects").startswith("0 ")
    assert store.git.text("cat-file", "--batch-all-objects", "--batch-check") == objects

    actions.reply(scenario.run, "Go on.")
    assert not pruning.pack(scenario.run.project)
    assert scenario.work()["status"] == "verified" and scenario.delivered("copy.txt").strip() == "42"


def test_with_twenty_finished_runs_and_a_nearly_full_disk_old_clones_go_and_the_queue_holds(scenario, monkeypatch):
    runs = [ended(scenario, days_ago=hours / 24) for hours in range(1, 21)]  # the last is the oldest
    waiting = scenario.queue()
    branches = git(scenario.repo, "branch")
    clone = capacity.LEAST_DISK // 2
    monkeypatch.setattr(capacity, "free_disk", lambda: clone * sum(not run.folder.exists() for run in runs))

    assert dispatch.survey() == [] and "disk" in scenario.run.wait_reason
    list(pruning.prune())
    assert [run.folder.exists() for run in runs] == [True] * 12 + [False] * 8
    assert git(scenario.repo, "branch") == branches and dispatch.survey() == [waiting.pk]


def test_only_old_clones_of_ended_runs_with_nothing_unsaved_go(scenario):
    old = ended(scenario, 8)
    kept = [
        ended(scenario, 6),
        ended(scenario, 99, "undelivered"),
        ended(scenario, 99, "undeliverable"),
        ended(scenario, 99, status="waiting"),
    ]
    (old.folder / "link").symlink_to(kept[0].folder)
    (old.folder / "agent").chmod(0o500)
    said = "\n".join(pruning.prune())
    assert not old.folder.exists() and not list(pruning.trash().iterdir())
    assert all((run.folder / "agent").exists() for run in kept) and said.count("on no branch") == 2


def test_a_run_that_is_continued_while_pruning_is_under_way_keeps_its_clone(scenario):
    first, second = ended(scenario, 9), ended(scenario, 8)
    steps = pruning.prune()
    next(steps)
    actions.reply(second, "Go on.")
    list(steps)
    assert not first.folder.exists() and second.folder.exists()


def test_old_caches_and_logs_go_and_the_users_backups_stay(scenario, settings):
    stale = ["projects/1/baselines/a.json", "logs/web.log.3", "backups/.draft-x"]
    kept = ["logs/web.log", "backups/agentdesk-1.tar.gz", "projects/1/baselines/new.json"]
    for name in stale + kept:
        (path := settings.HOME / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        os.utime(path, None if "new" in name else (0, 0))
    list(pruning.prune())
    assert [name for name in stale + kept if (settings.HOME / name).exists()] == kept


@pytest.mark.parametrize("days", ["-1", "nan", "1e99"])
def test_a_bad_age_is_refused(scenario, days):
    with pytest.raises(CommandError, match="--days"):
        call_command("prune", f"--days={days}")


def test_a_containers_memory_limit_counts_but_not_its_file_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(capacity, "CGROUP", tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(0, 0, 10**10))
    (tmp_path / "memory.stat").write_text("anon 400000000\nfile 600000000\nshmem 0\n")
    for limit, short in (("max", False), ("1000000000", False), ("500000000", True)):
        (tmp_path / "memory.max").write_text(f"{limit}\n")
        assert ("100 MB of memory" in capacity.shortage()) == short
