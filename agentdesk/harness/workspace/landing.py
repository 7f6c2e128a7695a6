"""Moves a branch of the user's forward, or takes one of ours away. Whatever might lose their work is refused."""

from dataclasses import dataclass
from pathlib import Path

from agentdesk.harness.errors import Problem
from agentdesk.harness.workspace.delivery import HEADS, ONLY_OBJECTS, ONLY_THIS, branches, copy, in_use, push
from agentdesk.harness.workspace.git import Git, GitError, locked, readable, split
from agentdesk.harness.workspace.source import a_few, shown
from agentdesk.harness.workspace.store import Store

UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "BISECT_LOG": "bisection",
}


@dataclass(frozen=True)
class Merge:
    tree: str
    conflicts: list[str]


def holds(git: Git, tip: str, commit: str) -> bool:
    return git.ask("merge-base", tip, commit) == commit


def tip_of(store: Store, branch: str) -> str:
    """Where the user's branch is now. The commit is in the store afterwards."""
    if branch not in branches(store.network, store.source):
        raise Problem(f"{shown(store.source)} has no branch {branch!r} to merge into. Merge the run's branch by hand.")
    return store.fetch(HEADS + branch).commit


def merge(store: Store, tip: str, commit: str) -> Merge:
    options = ("--write-tree", "--name-only", "--no-messages", "-z")
    found = split(store.git.run("merge-tree", *options, tip, commit, fine=(0, 1)))
    if not found:
        raise Problem("git could not merge the two commits. Merge the run's branch by hand.")
    return Merge(found[0], [path for path in found[1:] if path])


def advance(store: Store, branch: str, tip: str, commit: str) -> bool:
    """Fast-forwards the branch from `tip`. False if it is no longer there."""
    with locked(store.folder / "deliver.flock"):
        if branches(store.network, store.source).get(branch) != tip:
            return False
        try:
            if not (repo := store.checkout):
                store.network.run("push", "--quiet", *ONLY_THIS, "--", store.source, f"{commit}:{HEADS}{branch}")
                return True
            tree = safe_work_tree(store, branch, tip, commit)
            copy(store.network, repo, commit)
            if tree:
                careful = ("--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore")
                tree.run("merge", "--quiet", *careful, commit, env={"GIT_REFLOG_ACTION": "agentdesk: accept"})
            else:
                repo.run("update-ref", "-m", "agentdesk: accept", HEADS + branch, commit, tip)
        except GitError as error:
            raise Problem(f"git would not move {branch}: {error}. Mend that, and accept again.") from None
    return True


def safe_work_tree(store: Store, branch: str, tip: str, commit: str) -> Git | None:
    """The one that has the branch checked out, if any. Raises unless it can take the commit as it stands."""
    if not (repo := store.checkout):
        return None
    folders, folder = [], ""
    for record in split(repo.run("worktree", "list", "--porcelain", "-z")):
        if record.startswith("worktree "):
            folder = record.removeprefix("worktree ")
        elif record == f"branch {HEADS}{branch}":
            folders.append(folder)
    if len(folders) > 1:
        raise Problem(f"{branch} is checked out more than once: {a_few(folders)}. Leave it in one, and accept again.")
    if not folders:
        if branch in in_use(repo):
            raise Problem(f"A rebase of {branch} is under way. Finish or abort it, and accept again.")
        return None
    tree, where = Git(Path(folders[0]), as_user=True), readable(folders[0])
    own = Path(tree.text("rev-parse", "--absolute-git-dir"))
    for mark, what in UNDER_WAY.items():
        if (own / mark).exists():
            raise Problem(f"A {what} is under way in {where}. Finish or abort it, and accept again.")
    # git guards the rest itself, but it would bring back a file that the user has deleted.
    dirty = {record[3:] for record in split(tree.run("status", "--porcelain", "-z", "--no-renames", "-uall"))}
    if both := sorted(dirty & {change.path for change in store.changes(tip, commit)}):
        raise Problem(f"You have uncommitted work in {a_few(both)}, in {where}. Commit or stash it, and accept again.")
    return tree


def withdraw(store: Store, branch: str, commit: str) -> str:
    """Deletes a branch that we delivered. Returns why it stays, if it does."""
    with locked(store.folder / "deliver.flock"):
        found, ref = branches(store.network, store.source).get(branch), HEADS + branch
        if not found:
            return ""
        if found != commit:
            return "it has moved since it was delivered"
        if not store.checkout:
            lease = f"--force-with-lease={ref}:{commit}"
            store.network.run("push", "--quiet", *ONLY_THIS, lease, "--", store.source, f":{ref}")
        elif branch in in_use(store.checkout):
            return "it is checked out"
        else:
            store.checkout.run("update-ref", "--no-deref", "-d", ref, commit)
    return ""


def publish(store: Store, commit: str, branch: str, previous: str, onto: str, root: str) -> tuple[str, str]:
    """Pushes the work to where `onto` is hosted. Returns that URL, and the name that the branch has there."""
    if not (repo := store.checkout):
        return store.source, store.deliver(commit, branch, previous)
    remote = repo.ask("config", f"branch.{onto}.remote") or "origin"
    if not (url := repo.ask("config", f"remote.{remote}.url")):
        raise Problem(f"{shown(store.source)} has no remote {shown(remote)!r}. Add one, or accept the run instead.")
    with locked(store.folder / "deliver.flock"):
        if tip := branches(repo, remote).get(onto, ""):
            repo.run("fetch", "--quiet", *ONLY_OBJECTS, "--refmap=", "--", remote, HEADS + onto)
        if not tip or not holds(repo, tip, root):
            raise Problem(f"The run builds on commits that {remote} does not have on {onto}. Push {onto} first.")
        copy(store.network, repo, commit)
        return url, push(repo, remote, commit, branch, previous)
