"""Traces each requirement to evidence that holds now and, unless it asks that things stay, did not hold before."""

import re

from msgspec.structs import replace

from agentdesk.harness.evidence import Exhibit, Ruling, Trace

from . import wording
from .case import Case
from .naming import look_up, parts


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
    if is_beside_the_point(case, requirement, exhibit):
        return False
    if exhibit.on_base == "failed" or wording.asks_to_keep(requirement):
        return True
    title = case.desk.spec.title
    if exhibit.new or exhibit.kind == "command":
        only_tests = all(change.path in case.survey.test_side for change in case.work.changes)
        if only_tests and wording.ASKS_FOR_TESTS.search(f"{title} {requirement}"):
            return True
    if exhibit.new:
        return False
    # It held before. That fits a change that is to keep behaviour, or a side condition that names what it tests.
    is_about_it = exhibit.kind == "test" and wording.share_a_word(requirement, parts(exhibit.name)[-1])
    return bool(wording.RESHAPES.search(title)) or (is_about_it and case.shows_change)


def is_beside_the_point(case: Case, requirement: str, exhibit: Exhibit) -> bool:
    """A search of the source for what code is to do; or, for an error that is to be raised, tests that expect none."""
    if exhibit.kind == "command":
        return wording.asks_for_behaviour(requirement) and wording.only_reads_code(exhibit.name)
    files = {test.file for test in look_up(case.proof.tests, exhibit.name)}
    if exhibit.new or not wording.asks_for_an_error(requirement) or not files <= case.work.new_files.keys():
        return False
    texts = case.work.read(case.work.new_files, files).values()
    return not any(wording.EXPECTS_AN_ERROR.search(text) for text in texts)
