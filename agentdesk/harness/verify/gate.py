"""The checks, run in the agent's workspace."""

from collections.abc import Sequence

from msgspec.structs import replace

from agentdesk.harness import events as ev
from agentdesk.harness.desk import Desk
from agentdesk.harness.results import Check

from . import checks
from .runners import run_check
from .telling import describe, describe_failure, describe_red

WORTH_A_RERUN_S = 3
SLOW_S = 60


def run_gate(desk: Desk, shortcuts: bool) -> ev.Gated | None:
    """None where the suite is so slow that the proof's run of it has to do."""
    seconds = sum(check.seconds for check in checks.baseline(desk))
    if shortcuts and seconds > WORTH_A_RERUN_S and (red := last_failures_first(desk)):
        return red
    if shortcuts and seconds > max(SLOW_S, desk.state.setup_seconds):
        return None
    results, flaky = checks.run_all(desk, desk.sandbox)
    return gated(describe_red(desk, results), results, flaky)


def last_failures_first(desk: Desk) -> ev.Gated | None:
    """Only the same failure counts: alone, a test may fail for want of what the check's script does first."""
    last = desk.state.gate
    for check in last.checks if last and not last.green else ():
        before = {(test.name, test.message) for test in check.failures}
        again = checks.rerun(desk, desk.sandbox, checks.unexcused(desk, check), checks.timeout(desk, check))
        if same := [test for test in again if test.outcome == "failed" and (test.name, test.message) in before]:
            text = "\n".join(
                ["These fail as they did last time, so the rest was not run.", *map(describe_failure, same)]
            )
            return gated(text, [replace(check, tests=tuple(same))])
    return None


def run_quick_check(desk: Desk, seconds: float) -> ev.Gated:
    check = run_check(desk.sandbox, desk.options.quick_check, seconds)
    return replace(gated("" if checks.is_green(desk, check, check) else describe(desk, check), [check]), quick=True)


def gated(problems: str, results: Sequence[Check], flaky: tuple[str, ...] = ()) -> ev.Gated:
    return ev.Gated(
        green=not problems,
        text=problems or "The checks pass.",
        checks=tuple(replace(check, tests=tuple(check.failures)) for check in results),
        passed=sum(test.outcome == "passed" for test in checks.by_name(results).values()),
        flaky=flaky,
    )
