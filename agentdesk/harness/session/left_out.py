"""Findings about what an agent wrote that is not on the branch."""

import re
from collections.abc import Sequence

from agentdesk.harness import events as ev
from agentdesk.harness.events.evidence import Finding
from agentdesk.harness.workspace.clone import IGNORED

from .workspace import Workspace

KIND = "undeliverable"
MAX_NAMED = 20
SCRATCH = re.compile(r"[^/]*\.(?:txt|out)")  # notes and saved output in the top folder


def in_workspace(workspace: Workspace) -> list[ev.Omission]:
    reasons = workspace.clone.left_out(workspace.progress.writes) if workspace.is_ready else {}
    return [ev.Omission(path, why) for path, why in reasons.items()]


def record(workspace: Workspace) -> None:
    """Call it before a workspace is removed, since only the log can tell afterwards what was in it."""
    if omissions := in_workspace(workspace):
        workspace.log.save(ev.LeftOut(tuple(omissions)))


def in_log(workspace: Workspace) -> list[ev.Omission]:
    """What went with an earlier workspace, and has not reached the branch since."""
    if not (omissions := workspace.progress.omissions):
        return []
    changed = {change.path for change in workspace.store.changes(workspace.base, workspace.head)}
    return [omission for omission in omissions if omission.requirement or omission.path not in changed]


def all_findings(workspace: Workspace) -> list[Finding]:
    return findings(workspace, [*in_log(workspace), *in_workspace(workspace)])


def findings(workspace: Workspace, omissions: Sequence[ev.Omission]) -> list[Finding]:
    """Makes one finding for each reason why files were left out."""
    groups: dict[tuple[str, bool], list[str]] = {}
    for omission in omissions:
        is_scratch = omission.why == IGNORED and SCRATCH.fullmatch(omission.path)
        is_work = not is_scratch or omission.path in workspace.progress.writes.edited
        groups.setdefault((omission.why, is_work), []).append(omission.path)
    return [
        Finding(KIND if is_work else "scratch", f"Not on the branch, because {why}: {listed(paths)}.", doubt=is_work)
        for (why, is_work), paths in groups.items()
    ]


def listed(paths: Sequence[str]) -> str:
    names = sorted(set(paths))
    return ", ".join(names[:MAX_NAMED]) + (f" and {len(names) - MAX_NAMED:,} more" if names[MAX_NAMED:] else "")
