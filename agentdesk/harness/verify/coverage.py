"""Traces each requirement to evidence that holds now. The spec's `kind` says whether it may have held before."""

import re

from msgspec.structs import replace

from agentdesk.harness.events.evidence import Citation, ClaimResult, RequirementResult

from . import wording
from .case import Case
from .naming import look_up


def numbers(ruling: ClaimResult) -> set[str]:
    return {f"R{int(number)}" for number in re.findall(r"\d{1,4}", ruling.requirement)}


def trace(case: Case, rulings: list[ClaimResult]) -> tuple[list[ClaimResult], list[RequirementResult]]:
    """The rulings come back with what their exhibits did on the base."""
    wanted = dict(case.ctx.spec.numbered())
    rulings = [dated(case, r) if r.verdict == "confirmed" and numbers(r) & wanted.keys() else r for r in rulings]
    cited = {number: [ruling for ruling in rulings if number in numbers(ruling)] for number in wanted}
    traces = [one(case, number, text, cited[number]) for number, text in wanted.items()]
    return rulings, [replace(t, status="shown") if is_kept(case, t, cited[t.number], traces) else t for t in traces]


def dated(case: Case, ruling: ClaimResult) -> ClaimResult:
    """The first exhibit that fails on the base settles it, which may spare a run of the suite."""
    exhibits: list[Citation] = []
    for exhibit in sorted(ruling.exhibits, key=lambda exhibit: exhibit.new):
        if not any(earlier.on_base == "failed" for earlier in exhibits):
            exhibit = replace(exhibit, on_base="passed" if held_before(case, exhibit) else "failed")
        exhibits.append(exhibit)
    return replace(ruling, exhibits=tuple(exhibits))


def held_before(case: Case, exhibit: Citation) -> bool:
    if exhibit.kind == "command":
        return case.command_passes_on_base(exhibit.name)
    tests = look_up(case.proof.tests, exhibit.name)
    return all(case.passes_on_base(test.name) for test in tests if test.outcome == "passed")


def one(case: Case, number: str, text: str, rulings: list[ClaimResult]) -> RequirementResult:
    exhibits = [exhibit for ruling in rulings if ruling.verdict == "confirmed" for exhibit in ruling.exhibits]
    found = RequirementResult(
        number, text, "untraced", tuple(e.name for e in exhibits), " ".join(r.text for r in rulings)
    )
    if any(ruling.verdict == "contradicted" for ruling in rulings):
        return replace(found, status="contradicted")
    if exhibits:
        return replace(found, status="shown" if any(shows(case, text, e) for e in exhibits) else "not_new")
    return replace(found, status="to_read") if rulings else found


def shows(case: Case, requirement: str, exhibit: Citation) -> bool:
    if is_beside_the_point(case, requirement, exhibit):
        return False
    match case.ctx.options.kind:
        case "refactor":
            return True
        case "tests" if exhibit.new or exhibit.kind == "command":
            return True
    return exhibit.on_base == "failed"


def is_kept(case: Case, found: RequirementResult, rulings: list[ClaimResult], traces: list[RequirementResult]) -> bool:
    """What is to stay as it was can only have held before. That counts once other evidence has shown the work."""
    if found.status != "not_new" or not wording.asks_to_keep(found.text):
        return False
    exhibits = (exhibit for ruling in rulings if ruling.verdict == "confirmed" for exhibit in ruling.exhibits)
    if all(is_beside_the_point(case, found.text, exhibit) for exhibit in exhibits):
        return False
    return case.ctx.options.kind == "tests" or any(trace.status == "shown" for trace in traces) or case.shows_change


def is_beside_the_point(case: Case, requirement: str, exhibit: Citation) -> bool:
    """A search of the source for what code is to do; or, for an error that is to be raised, tests that expect none."""
    if exhibit.kind == "command":
        return wording.asks_for_behaviour(requirement) and wording.only_reads_code(exhibit.name)
    files = {test.file for test in look_up(case.proof.tests, exhibit.name)}
    if exhibit.new or not wording.asks_for_an_error(requirement) or not files <= case.work.new_files.keys():
        return False
    texts = case.work.read(case.work.new_files, files).values()
    return not any(wording.EXPECTS_AN_ERROR.search(text) for text in texts)
