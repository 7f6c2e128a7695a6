import re
import shlex

import pytest

from agentdesk.harness.errors import UserError
from agentdesk.harness.workspace import Store
from support.repos import commit, git, write

BRANCH = "agentdesk/7-fix"


def results(store):
    base = store.fetch().commit
    return [store.squash(base, base, f"Try {number}") for number in range(3)]


@pytest.mark.parametrize("as_url", [False, True])
def test_a_branch_moves_only_from_where_it_was_delivered(repo, tmp_path, as_url):
    store = Store(tmp_path / "store", repo.as_uri() if as_url else str(repo))
    first, second, third = results(store)
    assert store.deliver(first, BRANCH) == store.deliver(first, BRANCH) == BRANCH
    assert store.deliver(second, BRANCH, first) == store.deliver(second, BRANCH, first) == BRANCH
    git(repo, "branch", "-f", BRANCH, theirs := commit(repo, {"theirs": ""}))
    assert store.deliver(third, BRANCH, second) == store.deliver(third, BRANCH, second) == f"{BRANCH}-2"
    assert git(repo, "rev-parse", BRANCH, f"{BRANCH}-2").split() == [theirs, third]


def test_a_branch_that_is_checked_out_stays(repo, store, tmp_path):
    first, second, _ = results(store)
    store.deliver(first, BRANCH)
    git(repo, "worktree", "add", tmp_path / "tree", BRANCH)
    assert store.deliver(second, BRANCH, first) == f"{BRANCH}-2"
    assert git(repo, "rev-parse", BRANCH) == first


def test_a_branch_named_like_our_prefix_is_no_obstacle(repo, store):
    git(repo, "branch", "agentdesk")
    assert store.deliver(results(store)[0], BRANCH) == "agentdesk-7-fix"


def test_hooks_signing_and_no_identity_lose_no_work_and_only_the_branch_appears(repo, store, clone_of, home):
    script = f"#!/bin/sh\ntouch {home}/ran\nexit 1\n"
    for hook in ("pre-commit", "reference-transaction", "post-checkout", "pre-push", "post-index-change"):
        write(home, {f"hooks/{hook}": script})
        (home / "hooks" / hook).chmod(0o755)
    program = home / "hooks/pre-commit"
    settings = (
        f"[core]\nhooksPath={home}/hooks\nfsmonitor={program}\n[commit]\ngpgSign=true\n[gpg]\nprogram={program}\n"
    )
    write(home, {".gitconfig": settings + "[user]\nuseConfigOnly=true\n"})

    def state():
        return {path: path.read_bytes() for path in repo.rglob("*") if path.is_file() and "objects" not in path.parts}

    before = state()
    with clone_of(store) as clone:
        write(clone.work, {"a.txt": "fixed"})
        store.deliver(store.squash(clone.base, clone.checkpoint("7"), "Fix"), BRANCH)
    assert git(repo, "show", f"{BRANCH}:a.txt") == "fixed"
    assert {path: data for path, data in state().items() if path.name != "7-fix"} == before
    assert not (home / "ran").exists()


def test_a_failed_delivery_gives_a_command_that_gets_the_work(repo, store, tmp_path):
    work = results(store)[0]
    moved = repo.rename(tmp_path / "moved")
    with pytest.raises(UserError) as problem:
        store.deliver(work, BRANCH)
    git(moved, *shlex.split(re.search(r"`git (.*)`", str(problem.value))[1]))
    assert git(moved, "rev-parse", BRANCH) == work
