"""Traces each requirement to evidence that holds now and, unless it asks that things stay, did not hold before."""

import re

from msgspec.structs import replace

from agentdesk.harness.evidence import Exhibit, Ruling, Trace

from .case import Case
from .naming import look_up, parts

KEEPS = re.compile(
    r"\b(still|keeps?|kept|stays?|unchanged|unaffected|untouched|intact|remains?|existing|same|identical|continues?"
    r"|as before|as it (did|was|does)|regress\w*|preserv\w+|compatib\w+"
    r"|(no|not|nothing|never|without|\w+n't)\b.{0,30}\b(chang|break|broke|affect|alter)\w*"
    r"|(tests?|suite|checks?) (all )?(pass|passes|(is|are) green))\b",
    re.IGNORECASE,
)
RESHAPES = re.compile(
    r"\b(refactor|renam|extract|upgrad|bump|clean|tid[yi]|simplif|mov[ei]|split|migrat|restructur|dedup)", re.IGNORECASE
)
ASKS_FOR_TESTS = re.compile(r"\b(tests?|tested|testing|cover\w*)\b", re.IGNORECASE)
COMMON = {"test", "tests", "the", "and", "for", "with", "that", "python", "import", "from", "assert", "not", "are"}


def numbers(ruling: Ruling) -> set[str]:
    return {f"R{int(number)}" for number in re.findall(r"\d{1,4}", ruling.requirement)}


def trace(case: Case, rulings: list[Ruling]) -> tuple[list[Ruling], list[Trace]]:
    """The rulings come back with what their exhibits did on the base."""
    wanted = dict(case.desk.spec.numbered())
    rulings = [dated(case, r) if r.verdict == "confirmed" and numbers(r) & wanted.keys() else r for r in rulings]
    return rulings, [one(case, n, text, [r for r in rulings if n in numbers(r)]) for n, text in wanted.items()]


def dated(case: Case, ruling: Ruling) -> Ruling:
    """The first exhibit that fails on the base settles it, which may spare a run of the suite."""
    exhibits: list[Exhibit] = []
    for exhibit in sorted(ruling.exhibits, key=lambda exhibit: exhibit.new):
        if not any(earlier.on_base == "failed" for earlier in exhibits):
            exhibit = replace(exhibit, on_base="passed" if held_before(case, exhibit) else "failed")
        exhibits.append(exhibit)
    return replace(ruling, exhibits=tuple(exhibits))


def held_before(case: Case, exhibit: Exhibit) -> bool:
    if exhibit.kind == "command":
        return case.command_passes_on_base(exhibit.name)
    tests = look_up(case.proof.tests, exhibit.name)
    return all(case.passes_on_base(test.name) for test in tests if test.outcome == "passed")


def one(case: Case, number: str, text: str, rulings: list[Ruling]) -> Trace:
    exhibits = [exhibit for ruling in rulings if ruling.verdict == "confirmed" for exhibit in ruling.exhibits]
    found = Trace(number, text, "untraced", tuple(e.name for e in exhibits), " ".join(r.text for r in rulings))
    if any(ruling.verdict == "contradicted" for ruling in rulings):
        return replace(found, status="contradicted")
    if exhibits:
        return replace(found, status="shown" if any(shows(case, text, e) for e in exhibits) else "not_new")
    return replace(found, status="to_read") if rulings else found


def shows(case: Case, requirement: str, exhibit: Exhibit) -> bool:
    if exhibit.on_base == "failed" or KEEPS.search(requirement):
        return True
    title = case.desk.spec.title
    if exhibit.new or exhibit.kind == "command":
        only_tests = all(change.path in case.survey.test_side for change in case.work.changes)
        if only_tests and ASKS_FOR_TESTS.search(f"{title} {requirement}"):
            return True
    if exhibit.new:
        return False
    # It held before. That fits a change that is to keep behaviour, or a side condition that names what it tests.
    return bool(RESHAPES.search(title)) or (
        exhibit.kind == "test" and bool(words(requirement) & words(last_part(exhibit.name))) and case.shows_change
    )


def last_part(name: str) -> str:
    return (parts(name) or [""])[-1]


def words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{3,}", text.lower())) - COMMON
