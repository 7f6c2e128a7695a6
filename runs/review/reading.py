"""Reads a run's diff. Commits never change, so the results are cached between requests."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from agentdesk.harness.workspace import Change, Store, readable, renames
from agentdesk.harness.workspace.store import HASH
from runs.execution.run_config import fetch_work
from runs.models import Run
from runs.report import hunks, report
from runs.report.highlight import highlight

MAX_LINES = 100_000  # changed in one file
MAX_BYTES = 5_000_000  # of one file
SMALL = 500  # changed lines


@dataclass(frozen=True)
class Flag:
    path: str
    line: int
    text: str
    said: str = ""  # by the agent


def flags(run: Run) -> list[Flag]:
    found = report(run)
    doubts_first = sorted(found.findings, key=lambda one: not one.doubt)
    tests = found.judged.changed_tests
    return [
        *(Flag(one.path, one.line, one.text) for one in doubts_first if one.path),
        *(Flag(one.path, one.line, f"Changed test: `{one.name}` ({one.how}).", one.why) for one in tests if one.path),
    ]


def is_too_large(change: Change) -> bool:
    return change.size > MAX_BYTES or change.added + change.removed > MAX_LINES


def changes(run: Run, commit: str) -> dict[int, Change]:
    """Returns the changed files by the numbers that links and stored comments know them by."""
    if not HASH.fullmatch(commit):
        return {}
    fetch_work(run, commit)
    return read_changes(run.project.store.folder, run.base, commit)


def lines(run: Run, commit: str, change: Change) -> list[hunks.Line]:
    if change.binary or is_too_large(change):
        return []
    read = read_small if change.added + change.removed <= SMALL else read_large
    return read(run.project.store.folder, run.base, commit, change)


def highlighted(run: Run, commit: str, change: Change, piece: list[hunks.Line]) -> list[hunks.Line]:
    return read_highlighted(run.project.store.folder, run.base, commit, change, tuple(piece))


def place_of(found: list[hunks.Line], line: int) -> int:
    """Returns the index in `found` of a line of the new file, or of the nearest line that the diff shows."""
    later = (place for place, one in enumerate(found) if one.kind != "removed" and one.number >= line)
    return next(later, 0)


@lru_cache(maxsize=8)
def read_changes(folder: Path, base: str, commit: str) -> dict[int, Change]:
    store = Store(folder, str(folder))
    return renames.follow(store, base, commit, store.changes(base, commit))


@lru_cache(maxsize=64)
def read_highlighted(
    folder: Path, base: str, commit: str, change: Change, piece: tuple[hunks.Line, ...]
) -> list[hunks.Line]:
    def source(is_old: bool) -> str:
        name = f"{base}:{change.old_path or change.path}" if is_old else f"{commit}:{change.path}"
        # A submodule has no blob, and so no colours.
        return readable(Store(folder, str(folder)).git.run("cat-file", "blob", name, fine=(0, 128)))

    return highlight(list(piece), change.path, source)


def read_lines(folder: Path, base: str, commit: str, change: Change) -> list[hunks.Line]:
    return hunks.parse(renames.diff(Store(folder, str(folder)), base, commit, change))


read_small, read_large = lru_cache(maxsize=64)(read_lines), lru_cache(maxsize=2)(read_lines)
