"""The checks, run in the agent's workspace."""

from collections.abc import Sequence

from msgspec.structs import replace

from agentdesk.harness import events as ev
from agentdesk.harness.events.results import Check
from agentdesk.harness.session.run_context import RunContext

from . import checks
from .feedback import describe, describe_failure, describe_red
from .runners import run_check

WORTH_A_RERUN_S = 3
SLOW_S = 60


def run_gate(ctx: RunContext, shortcuts: bool) -> ev.ChecksRan | None:
    """None where the suite is so slow that the proof's run of it has to do."""
    seconds = sum(check.seconds for check in checks.baseline(ctx))
    if shortcuts and seconds > WORTH_A_RERUN_S and (red := last_failures_first(ctx)):
        return red
    if shortcuts and seconds > max(SLOW_S, ctx.state.workspace.setup_seconds):
        return None
    results, flaky = checks.run_all(ctx, ctx.workspace.sandbox)
    return gated(describe_red(ctx, results), results, flaky)


def last_failures_first(ctx: RunContext) -> ev.ChecksRan | None:
    """Only the same failure counts: alone, a test may fail for want of what the check's script does first."""
    last = ctx.state.verification.gate
    for check in last.checks if last and not last.green else ():
        before = {(test.name, test.message) for test in check.failures}
        again = checks.rerun(ctx, ctx.workspace.sandbox, checks.unexcused(ctx, check), checks.timeout(ctx, check))
        if same := [test for test in again if test.outcome == "failed" and (test.name, test.message) in before]:
            text = "\n".join(
                ["These fail as they did last time, so the rest was not run.", *map(describe_failure, same)]
            )
            return gated(text, [replace(check, tests=tuple(same))])
    return None


def run_quick_check(ctx: RunContext, seconds: float) -> ev.ChecksRan:
    check = run_check(ctx.workspace.sandbox, ctx.options.quick_check, seconds)
    return replace(gated("" if checks.is_green(ctx, check, check) else describe(ctx, check), [check]), quick=True)


def gated(problems: str, results: Sequence[Check], flaky: tuple[str, ...] = ()) -> ev.ChecksRan:
    return ev.ChecksRan(
        green=not problems,
        text=problems or "The checks pass.",
        checks=tuple(replace(check, tests=tuple(check.failures)) for check in results),
        passed=sum(test.outcome == "passed" for test in checks.by_name(results).values()),
        flaky=flaky,
    )
