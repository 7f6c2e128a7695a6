"""Runs the checks in a workspace that is still being edited. This gives quick feedback, but proves nothing."""

from collections.abc import Sequence

from msgspec.structs import replace

from agentdesk.harness import events as ev
from agentdesk.harness.events.results import Check
from agentdesk.harness.sandbox import Sandbox

from .checks import Checker, by_name
from .feedback import describe, describe_failures, describe_red
from .runners import run_check

WORTH_A_RERUN_S = 3
SLOW_S = 60


def run_checks(checker: Checker, sandbox: Sandbox) -> ev.ChecksRan:
    results, flaky = checker.run_all(sandbox)
    return summarize(describe_red(checker, results), results, flaky)


def run_quick_check(checker: Checker, sandbox: Sandbox, seconds: float) -> ev.ChecksRan:
    check = run_check(sandbox, checker.spec.options.quick_check, seconds)
    return replace(summarize("" if checker.is_green(check, check) else describe(checker, check), [check]), quick=True)


def rerun_failures(checker: Checker, sandbox: Sandbox, last: ev.ChecksRan | None) -> ev.ChecksRan | None:
    """Runs only the tests that failed last time, and returns a result if any fails in the same way.

    A different failure does not count, since a test may need steps of the check's script that a rerun skips.
    """
    if not last or last.green or suite_seconds(checker) <= WORTH_A_RERUN_S:
        return None
    for check in last.checks:
        before = {(test.name, test.message) for test in check.failures}
        again = checker.rerun(sandbox, checker.unexcused(check), checker.timeout(check))
        if same := [test for test in again if test.outcome == "failed" and (test.name, test.message) in before]:
            lines = ["These fail as they did last time, so the rest was not run.", *describe_failures(same, {})]
            return summarize("\n".join(lines), [replace(check, tests=tuple(same))])
    return None


def is_slow(checker: Checker, setup_seconds: float) -> bool:
    """Whether the suite takes so long that it should run only once, on the clean checkout."""
    return suite_seconds(checker) > max(SLOW_S, setup_seconds)


def suite_seconds(checker: Checker) -> float:
    return sum(check.seconds for check in checker.baseline.checks)


def summarize(problems: str, results: Sequence[Check], flaky: tuple[str, ...] = ()) -> ev.ChecksRan:
    """Makes the event for a run of the checks. It keeps only the failed tests."""
    return ev.ChecksRan(
        green=not problems,
        text=problems or ("The checks pass." if results else "There are no checks to run."),
        checks=tuple(replace(check, tests=tuple(check.failures)) for check in results),
        passed=sum(test.outcome == "passed" for test in by_name(results).values()),
        flaky=flaky,
    )
