"""Pairs deleted files with added ones, for people to read. Verification judges each path on its own."""

from dataclasses import replace

from agentdesk.harness.workspace.git import readable, split
from agentdesk.harness.workspace.store import DIFF, Change, Store

RENAMES = (*DIFF, "--find-renames", "--diff-filter=R")


def follow(store: Store, base: str, commit: str, changes: list[Change]) -> dict[int, Change]:
    """Returns the changes by their place in `changes`. A rename takes the place of the file that it added."""
    has_both = {"added", "deleted"} <= {change.status for change in changes}
    records = split(store.git.run(*RENAMES, "-z", "--numstat", base, commit)) if has_both else []
    by_path = {change.path: (place, change) for place, change in enumerate(changes)}
    for counts, old, new in zip(records[::3], records[1::3], records[2::3], strict=True):
        added, removed = (int(count) if count.isdigit() else 0 for count in counts.split())
        place, change = by_path[new]
        by_path[new] = place, replace(change, status="renamed", old_path=old, added=added, removed=removed)
        del by_path[old]
    return dict(by_path.values())


def diff(store: Store, base: str, commit: str, change: Change) -> str:
    if not change.old_path:
        return store.diff(base, commit, [change.path])
    return readable(store.git.run(*RENAMES, "-U3", base, commit, "--", change.old_path, change.path))
