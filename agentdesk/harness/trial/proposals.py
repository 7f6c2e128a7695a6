"""Tries what the rules propose, and falls back through their alternatives."""

from collections.abc import Sequence
from contextlib import nullcontext

from msgspec.structs import replace

from agentdesk.harness.events.results import Check
from agentdesk.harness.session import checking
from agentdesk.harness.session.run_context import RunContext
from agentdesk.harness.text import one_line
from agentdesk.harness.workspace import Proposal

from .attempts import Attempts, counted, fault, judged
from .result import TrialResult

NO_TESTS = "The repo's files do not say how it is tested."
NO_TOOLCHAIN = "A toolchain that the repo needs is missing."
REASON_WIDTH = 200


def try_proposals(attempts: Attempts, proposals: Sequence[Proposal]) -> TrialResult:
    """Returns the first result that works, or else the one that came closest."""
    results = []
    for proposal in proposals:
        if proposal.runnable and proposal.has_tests and proposal.setup not in attempts.failed_setups:
            results.append(result := try_proposal(attempts, proposal))
            if result.works:
                break
            attempts.say(result.problem)
    untried = TrialResult(problem=NO_TOOLCHAIN if lacks_toolchain(proposals) else NO_TESTS)
    best = max(results, key=lambda result: (result.works, result.tests.passed, result.seconds > 0), default=untried)
    missing = dict.fromkeys(str(toolchain) for proposal in proposals for toolchain in proposal.missing)
    return replace(best, notes=(*missing, *best.notes))


def lacks_toolchain(proposals: Sequence[Proposal]) -> bool:
    return bool(proposals) and not any(proposal.runnable for proposal in proposals)


def try_proposal(attempts: Attempts, proposal: Proposal) -> TrialResult:
    first_choices = list(dict.fromkeys(check.commands[0] for check in proposal.checks))
    kept, notes = dict[str, Check](), []
    with attempts.attempt(attempts.config, proposal.setup, first_choices) as (result, ctx):
        if result.works or proposal.setup in attempts.failed_setups:
            return result
        baseline = ctx.state.verification.baseline  # There is none if a check could not start.
        ran = {check.command: check for check in (baseline.checks if baseline else ())}
        for wanted in proposal.checks:
            check = best_of(attempts, ctx, wanted.commands, ran)
            if wanted.kind == "lint" and fault(check):
                notes.append(f"A linter is left out, since {reason(check)}")
                continue
            kept[check.command] = check
            if (first := ran[wanted.commands[0]]) is not check:
                notes.append(f"`{check.command}` is used, since {reason(first)}")
    result = judged(result, list(kept.values()))
    if result.works:  # A command that was dropped may have left something behind that the others need.
        with attempts.attempt(attempts.config, proposal.setup, result.checks) as (proven, _):
            result = proven
    return replace(result, notes=tuple(notes))


def reason(check: Check) -> str:
    last_line = one_line(check.output.strip().rpartition("\n")[2], REASON_WIDTH)
    return f"on the untouched repo {fault(check)} {last_line}".strip()


def best_of(attempts: Attempts, ctx: RunContext, commands: Sequence[str], ran: dict[str, Check]) -> Check:
    """Returns the first of a check's alternatives that works, or else the one that passes the most tests."""
    checker = checking.checker(ctx.workspace)
    for command in commands:
        if command not in ran:
            attempts.say(f"Trying `{command}`.")
            with ctx.sandboxes.network.learning() if ctx.config.trusted_base else nullcontext():
                ran[command] = checker.run(ctx.workspace.sandbox, command, checker.longest_step)
        if not fault(ran[command]):
            return ran[command]
    return max((ran[command] for command in commands), key=lambda check: counted([check]).passed)
