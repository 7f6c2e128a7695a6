"""Checks each claim against the evidence that it cites, in the proof's sandbox."""

import re
from typing import Literal

from agentdesk.harness import events as ev
from agentdesk.harness.events.evidence import Citation, ClaimResult
from agentdesk.harness.session import approvals
from agentdesk.harness.text import cut

from . import checks
from .case import Case
from .feedback import describe
from .naming import look_up

MAX_DETAIL = 800  # characters
PRINTS_A_COMPARISON = re.compile(r"\b(?:print|console\.log)\(.*(?:[=!]=| is | in )")
CANNOT_FAIL = re.compile(r"(?:\s*(?:true|:|exit 0|pwd|ls|(?:echo|printf)\b[^|;&`$\n]*)\s*(?:;|&&|\n|$))*")


def rule_on(case: Case, claim: ev.Claim) -> ClaimResult:
    exhibits = [exhibit for given in dict.fromkeys(claim.tests) if (exhibit := of_test(case, given))]
    command = approvals.as_evidence(claim.command)
    allowed = approvals.decision(case.ctx.spec, case.ctx.state.permissions, command)
    if allowed and not CANNOT_FAIL.fullmatch(command):
        exhibits.append(of_command(case, command))
    verdict: Literal["confirmed", "contradicted", "unchecked"] = "unchecked"
    if not all(exhibit.holds for exhibit in exhibits):
        verdict = "contradicted"
    elif exhibits and allowed:
        verdict = "confirmed"
    return ClaimResult(claim.text, verdict, tuple(exhibits), claim.files, claim.requirement)


def of_test(case: Case, given: str) -> Citation | None:
    """None where the checks name no test at all, so that nothing can be looked up."""
    if not (case.proof.tests or case.before):
        return None
    tests = look_up(case.proof.tests, given.strip())
    failed = [test for test in tests if test.outcome == "failed"]
    if len(tests) > 1:  # a file or a class may hold known failures
        failed = [test for test in failed if not checks.is_known(case.ctx, test)]
    if not tests:
        detail = "The checks ran no test of this name."
    elif failed:
        detail = cut(f"{failed[0].name} fails: {failed[0].message}", MAX_DETAIL)
    else:
        detail = "" if any(test.outcome == "passed" for test in tests) else "It was skipped."
    new = bool(tests) and not any(test.name in case.before for test in tests)
    return Citation("test", tests[0].name if len(tests) == 1 else given, not detail, detail, new=new)


def of_command(case: Case, command: str) -> Citation:
    check = case.proof.run(command)
    holds = checks.is_green(case.ctx, check, check)
    if holds and PRINTS_A_COMPARISON.search(command) and check.output.strip().lower() == "false":
        return Citation("command", command, False, "It prints a comparison, which is false.")
    return Citation("command", command, holds, cut(check.output if holds else describe(case.ctx, check), MAX_DETAIL))
