"""Running setup and the checks in a sandbox, and what counts as green."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from agentdesk.harness import approvals
from agentdesk.harness.desk import Desk
from agentdesk.harness.errors import Problem
from agentdesk.harness.results import Check, Test
from agentdesk.harness.sandbox import Sandbox

from .naming import is_named
from .runners import run_check

LONGEST_STEP_S = 3600  # for setup, and for each check on the base
LEAST_TIMEOUT_S = 60
MAX_RERUNS = 5  # more failures than this at once are no flake
QUICK_S = 10


def longest_step(desk: Desk) -> float:
    return min(LONGEST_STEP_S, desk.options.max_minutes * 60)


def run_setup(desk: Desk, sandbox: Sandbox) -> Check:
    command = desk.options.setup
    outcome = sandbox.run(["bash", "-eo", "pipefail", "-c", command], timeout=longest_step(desk))
    desk.safe_point()
    output = desk.order.secrets.mask.text(outcome.explained, printed=True)  # before a message quotes a part of it
    return Check(command, outcome.exit_code or 0, outcome.seconds, output, outcome.stopped == "timeout")


def run(desk: Desk, sandbox: Sandbox, command: str, seconds: float) -> Check:
    """Every command of the verdict runs here, so none that needs the user's approval can run without it."""
    if not approvals.decision(desk, command):
        raise Problem(f"This command needs your approval, so it did not run: {command}")
    check = run_check(sandbox, command, seconds)
    desk.safe_point()  # what was interrupted has no result
    return desk.order.secrets.mask.over(check)  # as in the log, so that names compare


def baseline(desk: Desk) -> tuple[Check, ...]:
    assert desk.state.baseline
    return desk.state.baseline.checks


def timeout(desk: Desk, before: Check) -> float:
    """A suite that failed early on the base says little of how long it takes, so each timeout buys the next more."""
    patience = 4**desk.state.gate_timeouts if before.exit_code else 1
    return float(min((LEAST_TIMEOUT_S + 5 * before.seconds) * patience, desk.options.max_minutes * 60))


def run_all(desk: Desk, sandbox: Sandbox, retry: bool = True) -> tuple[tuple[Check, ...], tuple[str, ...]]:
    """Each check's result, and the tests that failed and then passed."""
    results, flaky = [], list[str]()
    for before in baseline(desk):
        check = run(desk, sandbox, before.command, timeout(desk, before))
        if retry and not is_green(desk, check, before) and may_be_flaky(desk, sandbox, check, before):
            again = run(desk, sandbox, before.command, timeout(desk, before))  # whole: alone, a test may pass
            if is_green(desk, again, before):
                flaky += [test.name for test in unexcused(desk, check)] or [check.command]
                check = again
        results.append(check)
    return tuple(results), tuple(flaky)


def may_be_flaky(desk: Desk, sandbox: Sandbox, check: Check, before: Check) -> bool:
    """What failed on the base too is not yet mended, and gets no second chance."""
    assert desk.state.baseline
    failures = unexcused(desk, check)
    broken = {test.name for test in before.failures} - set(desk.state.baseline.flaky)
    if check.timed_out or len(failures) > MAX_RERUNS or any(test.name in broken for test in failures):
        return False
    if failures and all(can_rerun(desk, test) for test in failures):
        return len(passing_alone(desk, sandbox, failures, timeout(desk, before))) == len(failures)
    return check.seconds < QUICK_S and bool(failures or not before.exit_code)


def can_rerun(desk: Desk, test: Test) -> bool:
    """The command holds a name that the agent may have written. It only saves time, so the user is never asked."""
    return bool(test.rerun) and not approvals.needs_approval(desk, test.rerun)


def rerun(desk: Desk, sandbox: Sandbox, tests: Sequence[Test], seconds: float) -> tuple[Test, ...]:
    commands = dict.fromkeys(f"({test.rerun})" for test in tests[:MAX_RERUNS] if can_rerun(desk, test))
    return run(desk, sandbox, "; ".join(commands), seconds).tests if commands else ()


def passing_alone(desk: Desk, sandbox: Sandbox, failures: Sequence[Test], seconds: float) -> list[str]:
    passed = {test.name for test in rerun(desk, sandbox, failures, seconds) if test.outcome == "passed"}
    return [test.name for test in failures if test.name in passed]


def is_known(desk: Desk, test: Test) -> bool:
    """A short name excuses only what failed on the base, since other tests may share it."""
    given = desk.options.known_failures
    if any(test.name == known or fnmatchcase(test.name, known) for known in given):
        return True
    return any(is_named(test.name, known) for known in given) and test.name in desk.state.failed_on_base


def unexcused(desk: Desk, check: Check) -> list[Test]:
    return [test for test in check.failures if not is_known(desk, test)]


def is_green(desk: Desk, check: Check, before: Check) -> bool:
    if check.timed_out or unexcused(desk, check):
        return False
    return check.exit_code == 0 or (bool(check.failures) and check.exit_code == before.exit_code)


def all_green(desk: Desk, checks: Sequence[Check]) -> bool:
    return all(is_green(desk, check, before) for check, before in zip(checks, baseline(desk), strict=True))


def by_name(checks: Iterable[Check]) -> dict[str, Test]:
    """A test that several checks run takes its worst outcome, though one check may skip what another runs."""
    rank = {"skipped": 0, "passed": 1, "failed": 2}
    tests = sorted((test for check in checks for test in check.tests), key=lambda test: rank[test.outcome])
    return {test.name: test for test in tests}
