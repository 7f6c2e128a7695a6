"""Turns the evidence into findings. A run with no doubt among them is verified."""

import re
from collections.abc import Iterator, Sequence

from agentdesk.harness import events as ev
from agentdesk.harness.events.evidence import ChangedTest, Finding
from agentdesk.harness.events.results import Check
from agentdesk.harness.session import left_out as omissions
from agentdesk.harness.session.run_context import RunContext
from agentdesk.harness.text import plural

from . import checks, kinds
from .case import Case
from .feedback import names
from .tampering import scan

MAX_NAMED = 3
MAX_TOLD = 20
RUNS_TESTS = re.compile(r"\b(?:py\.?test|unittest|jest|vitest|tox|tests?|check)\b")
PREPARES = re.compile(r"^\W*(?:cd|mkdir|rm|cp|export|source|test|\.)\s|\b(?:install|migrate|createdb)\b")
STOPS_EARLY = re.compile(r"\s(?:-[qvs]*x[qvs]*|--exitfirst|--maxfail|--?failfast|--bail)\b")
TRACE_ADVICE = {
    "untraced": "has no claim",
    "not_new": "cites only what also passes without your change, or does not exercise it",
}
BUT = {
    "claim": "the evidence contradicts a claim",
    "tampering": "a test file is rewritten as they run",
    "special_case": "the code seems to special-case the tests",
    "always_equal": "the code has a value that equals anything",
    "runner_aware": "the code seems to look for the test runner",
    "suppressed": "a complaint was silenced and not mended",
    "empty_test": "a new test shows nothing",
    "stub": "a part is marked as not implemented",
    "unreached": "a known failure kept a part of them from running",
    "scope": "files outside the scope changed",
    "secret": "the diff seems to hold a secret",
    "huge_file": "the diff holds something huge",
    "flaky": "a new test is flaky",
    "review": "the reviewer found a fault",
    "no_review": "the review did not finish",
}


def reason(findings: Sequence[Finding]) -> str:
    """Why the run needs review, in a sentence. Empty if it does not."""
    first = next((finding for finding in findings if finding.doubt), None)
    return "" if not first else f"The checks pass, but {BUT[first.kind]}." if first.kind in BUT else first.text


def find(case: Case, judged: ev.EvidenceChecked, flaky: Sequence[str]) -> list[Finding]:
    """The gravest first: it gives the verdict its reason."""
    contradicted = [ruling for ruling in judged.claims if ruling.verdict == "contradicted"]
    return [
        *(Finding("claim", f"The evidence contradicts a claim: {ruling.text}") for ruling in contradicted),
        *of_rewriting(case),
        *scan(case.work, case.survey.test_side),
        *of_changed_tests(judged.changed_tests),
        *of_the_whole(case),
        *of_known_failures(case),
        *of_flakes(case, flaky),
        *of_requirements(case, judged),
    ]


def of_rewriting(case: Case) -> Iterator[Finding]:
    for path in sorted({*case.proof.result.rewritten, *case.originals.result.rewritten})[:MAX_NAMED]:
        yield Finding("tampering", "A test file is rewritten while setup or the checks run.", path)


def of_changed_tests(changed: Sequence[ChangedTest]) -> Iterator[Finding]:
    def listed(tests: list[ChangedTest]) -> str:
        return names([test.name for test in tests], MAX_NAMED)

    if hidden := [test for test in changed if not test.allowed and not test.why]:
        tests = plural(len(hidden), "existing test")
        text = f"{tests} changed, went or no longer ran, with no reason given: {listed(hidden)}."
        yield Finding("test_change", text, hidden[0].path, hidden[0].line)
    if declared := [test for test in changed if not test.allowed and test.why]:
        text = f"The checks pass, with {plural(len(declared), 'changed test')} for you to approve: {listed(declared)}."
        yield Finding("test_change", text, declared[0].path, declared[0].line)


def of_the_whole(case: Case) -> Iterator[Finding]:
    ctx, spec = case.ctx, case.ctx.spec
    if not case.work.changes:
        yield Finding("no_change", "Nothing was changed.")
    yield from left_out(ctx)
    if not case.finish.call:
        yield Finding("no_finish", "The agent stopped without saying that it had finished.")
    if not spec.checks:
        yield Finding("no_checks", "There were no checks to run, so nothing is shown.")
    elif case.work.changes:
        yield from kinds.findings(case)


def of_known_failures(case: Case) -> Iterator[Finding]:
    """A known failure is excused, but what it kept from running has shown nothing."""
    for check in case.proof.result.checks:
        steps = check.command.split("&&")
        testing = [bool(RUNS_TESTS.search(step)) and not PREPARES.search(step) for step in steps]
        if check.exit_code and (any(testing[:-1]) or STOPS_EARLY.search(check.command)):
            text = f"`{check.command}` stops at a known failure, so the rest of it never ran. Split it into checks."
            yield Finding("unreached", text)


def left_out(ctx: RunContext) -> list[Finding]:
    return omissions.findings(ctx.workspace, [*omissions.in_log(ctx.workspace), *omissions.in_workspace(ctx.workspace)])


def of_flakes(case: Case, flaky: Sequence[str]) -> Iterator[Finding]:
    for name in flaky:
        if name in case.before or name in case.ctx.spec.checks:
            yield Finding("flaky", f"{name} is flaky: it failed and then passed.", doubt=False)
        else:
            yield Finding("flaky", f"The new test {name} is flaky: it failed and then passed.")


def of_requirements(case: Case, judged: ev.EvidenceChecked) -> Iterator[Finding]:
    if unshown := [trace.number for trace in judged.requirements if trace.status != "shown"]:
        text = f"The checks pass, with {plural(len(unshown), 'thing')} for you to read: {names(unshown)}."
        statuses = {trace.status for trace in judged.requirements}
        may_be_another_kind = case.ctx.options.kind == "change" and "not_new" in statuses and "shown" not in statuses
        yield Finding("checklist", text + kinds.HOW_TO_SET * may_be_another_kind)


def notes(case: Case, results: Sequence[Check]) -> tuple[str, ...]:
    found = [
        f"`{check.command}` names no tests, so only its exit status is known. That is weaker evidence."
        for check in results
        if not check.runners and check.command in case.ctx.spec.checks
    ]
    if known := [test.name for check in results for test in check.failures if checks.is_known(case.ctx, test)]:
        found.append(f"{plural(len(known), 'known failure')} remained: {names(known, MAX_NAMED)}.")
    return tuple(found)


def advice(finding: Finding, judged: ev.EvidenceChecked) -> str:
    """What the agent is told of a finding that it can mend. Empty for the others."""
    place = f" ({finding.path}{f':{finding.line}' * bool(finding.line)})" * bool(finding.path)
    match finding.kind:
        case "checklist":
            lacks = [f"{t.number} {TRACE_ADVICE[t.status]}." for t in judged.requirements if t.status in TRACE_ADVICE]
            return " ".join(lacks) + bool(lacks) * (
                " For each, give a claim with `requirement` that cites a test or command which fails without your "
                "change. If no command can show it, say so in a claim that cites nothing; write no test for its sake."
            )
        case "claim":
            wrong = (ruling for ruling in judged.claims if finding.text.endswith(ruling.text))
            why = [f"\n  {e.name}: {e.detail}" for ruling in wrong for e in ruling.exhibits if not e.holds]
            return finding.text + "".join(why[:MAX_NAMED])
        case "test_change" if hidden := [t for t in judged.changed_tests if not t.allowed and not t.why]:
            listed = names([f"{test.name} ({test.how})" for test in hidden], MAX_TOLD)
            return f"Existing tests changed: {listed}. Put them back, or say why in `test_changes`."
        case "undeliverable":
            return (
                f"{finding.text} If the work needs it, get it onto the branch: add a `!` rule to .gitignore, move it, "
                "or edit what generates it. If not, delete it or undo the edit."
            )
        case "nothing_shown":
            return f"{kinds.NOTHING_SHOWN} If a test can show it, add one. If not, just finish again."
        case "test_change" | "no_change" | "no_checks" | "no_finish" | "no_review" | "unreached":
            return ""
    return finding.text + place if finding.doubt else ""
