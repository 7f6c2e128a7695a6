"""Findings about what an agent wrote that is not on the branch."""

import re
from collections.abc import Sequence

from . import events as ev
from .desk import Desk
from .evidence import Finding
from .workspace.clone import IGNORED

KIND = "undeliverable"
MAX_NAMED = 20
SCRATCH = re.compile(r"[^/]*\.(?:txt|out)")  # notes and saved output in the top folder


def in_workspace(desk: Desk) -> list[ev.Omission]:
    reasons = desk.clone.left_out(desk.state.writes) if desk.is_ready else {}
    return [ev.Omission(path, why) for path, why in reasons.items()]


def record(desk: Desk) -> None:
    """Call it before a workspace is removed, since only the log can tell afterwards what was in it."""
    if omissions := in_workspace(desk):
        desk.log.save(ev.LeftOut(tuple(omissions)))


def in_log(desk: Desk) -> list[ev.Omission]:
    """What went with an earlier workspace, and has not reached the branch since."""
    if not (omissions := desk.state.omissions):
        return []
    changed = {change.path for change in desk.store.changes(desk.base, desk.state.checkpoint or desk.base)}
    return [omission for omission in omissions if omission.requirement or omission.path not in changed]


def findings(desk: Desk, omissions: Sequence[ev.Omission]) -> list[Finding]:
    """One for each reason."""
    groups: dict[tuple[str, bool], list[str]] = {}
    for omission in omissions:
        is_scratch = omission.why == IGNORED and SCRATCH.fullmatch(omission.path)
        is_work = not is_scratch or omission.path in desk.state.writes.edited
        groups.setdefault((omission.why, is_work), []).append(omission.path)
    return [
        Finding(KIND if is_work else "scratch", f"Not on the branch, because {why}: {listed(paths)}.", doubt=is_work)
        for (why, is_work), paths in groups.items()
    ]


def listed(paths: Sequence[str]) -> str:
    names = sorted(set(paths))
    return ", ".join(names[:MAX_NAMED]) + (f" and {len(names) - MAX_NAMED:,} more" if names[MAX_NAMED:] else "")
