"""The tests' side of a change: what belongs to it, the commits that swap it, and the existing tests that changed."""

import posixpath
from dataclasses import dataclass

from agentdesk.harness.events.evidence import ChangedTest
from agentdesk.harness.verify.work import Work

from .commands import reach_of
from .edits import REWRITES_OUTCOMES, Edits
from .mixed import is_mixed, merged
from .names import CODE, has_test_name, is_allowed, is_test_path, stem
from .sides import WORD, Sides

__all__ = ["Survey", "is_allowed", "is_test_path", "survey"]


@dataclass(frozen=True)
class Survey:
    test_side: frozenset[str]  # changed paths that are wholly the tests' side
    originals: str  # the work with the base's tests' side; empty if nothing needs putting back
    base_with_tests: str  # the base with the work's tests' side; empty if that is unchanged
    edits: tuple[ChangedTest, ...]


def survey(work: Work) -> Survey:
    sides = Sides(work, reach_of(work))
    test_side = sides.test_side()
    put_back, brought = {}, {}
    for path, (old, new) in work.texts.items():
        if path in test_side or not is_mixed(path):
            continue
        if (text := merged(path, new, old, sides.reach, sides.tools)) != new and not may_stay(sides, path):
            put_back[path] = text.encode(errors="replace")
        if old and (text := merged(path, old, new, sides.reach, sides.tools)) != old:
            brought[path] = text.encode(errors="replace")
    restored = sorted(test_side - staying(sides, test_side))
    return Survey(
        test_side,
        work.store.graft(work.commit, work.base, restored, put_back) if restored or put_back else "",
        work.store.graft(work.base, work.commit, sorted(test_side), brought) if test_side or brought else "",
        tuple(Edits(sides, test_side).found()),
    )


def may_stay(sides: Sides, path: str) -> bool:
    """What bears on every test stays only if it is named outright, or if it is fixtures for tests that may change."""
    patterns = sides.work.spec.options.may_change_tests
    if not patterns or not is_allowed(patterns, "", path):
        return False
    if path in patterns or path.endswith(".rs") or not (sides.is_machinery(path) or is_mixed(path)):
        return True
    folder, name = posixpath.split(path)
    old, new = sides.work.texts.get(path, ("", ""))
    if name != "conftest.py" or REWRITES_OUTCOMES.search(new):
        return False
    reaches = "" if "pytest_" in old + new or not folder else f"{folder}/"
    return all(is_allowed(patterns, "", test) for test in sides.runs if test.startswith(reaches))


def staying(sides: Sides, test_side: frozenset[str]) -> set[str]:
    """What `may_change_tests` covers, with the new helpers and data that it needs in order to load."""
    work = sides.work
    stays = {path for path in test_side if may_stay(sides, path)}
    spare = {p for p in test_side - stays if p not in work.old_files and not has_test_name(p)}
    spare = {path for path in spare if not sides.is_machinery(path)}
    latest = stays
    while latest and spare:
        words = {word for path in latest for word in WORD.findall(work.texts.get(path, ("", ""))[1])}
        words |= {part for word in words for part in word.split(".")}
        latest = {path for path in spare if (stem(path) if path.endswith(CODE) else posixpath.basename(path)) in words}
        stays, spare = stays | latest, spare - latest
    return stays
