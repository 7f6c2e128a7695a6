"""Running setup and the checks in a sandbox, and what counts as green."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from agentdesk.harness.errors import UserError
from agentdesk.harness.events.results import Check, Test
from agentdesk.harness.sandbox import Sandbox
from agentdesk.harness.session import approvals
from agentdesk.harness.session.run_context import RunContext

from .naming import is_named
from .runners import run_check

LONGEST_STEP_S = 3600  # for setup, and for each check on the base
LEAST_TIMEOUT_S = 60
MAX_RERUNS = 5  # more failures than this at once are no flake
QUICK_S = 10


def longest_step(ctx: RunContext) -> float:
    return min(LONGEST_STEP_S, ctx.options.max_minutes * 60)


def run_setup(ctx: RunContext, sandbox: Sandbox) -> Check:
    command = ctx.options.setup
    outcome = sandbox.run(["bash", "-eo", "pipefail", "-c", command], timeout=longest_step(ctx))
    ctx.cancellation.safe_point()
    output = ctx.config.secrets.mask.text(outcome.explained, printed=True)  # before a message quotes a part of it
    return Check(command, outcome.exit_code or 0, outcome.seconds, output, outcome.stopped == "timeout")


def run(ctx: RunContext, sandbox: Sandbox, command: str, seconds: float) -> Check:
    """Every command of the verdict runs here, so none that needs the user's approval can run without it."""
    if not approvals.decision(ctx.spec, ctx.state.permissions, command):
        raise UserError(f"This command needs your approval, so it did not run: {command}")
    check = run_check(sandbox, command, seconds)
    ctx.cancellation.safe_point()  # what was interrupted has no result
    return ctx.config.secrets.mask.over(check)  # as in the log, so that names compare


def baseline(ctx: RunContext) -> tuple[Check, ...]:
    assert ctx.state.verification.baseline
    return ctx.state.verification.baseline.checks


def timeout(ctx: RunContext, before: Check) -> float:
    """A suite that failed early on the base says little of how long it takes, so each timeout buys the next more."""
    patience = 4**ctx.state.verification.gate_timeouts if before.exit_code else 1
    return float(min((LEAST_TIMEOUT_S + 5 * before.seconds) * patience, ctx.options.max_minutes * 60))


def run_all(ctx: RunContext, sandbox: Sandbox, retry: bool = True) -> tuple[tuple[Check, ...], tuple[str, ...]]:
    """Each check's result, and the tests that failed and then passed."""
    results, flaky = [], list[str]()
    for before in baseline(ctx):
        check = run(ctx, sandbox, before.command, timeout(ctx, before))
        if retry and not is_green(ctx, check, before) and may_be_flaky(ctx, sandbox, check, before):
            again = run(ctx, sandbox, before.command, timeout(ctx, before))  # whole: alone, a test may pass
            if is_green(ctx, again, before):
                flaky += [test.name for test in unexcused(ctx, check)] or [check.command]
                check = again
        results.append(check)
    return tuple(results), tuple(flaky)


def may_be_flaky(ctx: RunContext, sandbox: Sandbox, check: Check, before: Check) -> bool:
    """What failed on the base too is not yet mended, and gets no second chance."""
    assert ctx.state.verification.baseline
    failures = unexcused(ctx, check)
    broken = {test.name for test in before.failures} - set(ctx.state.verification.baseline.flaky)
    if check.timed_out or len(failures) > MAX_RERUNS or any(test.name in broken for test in failures):
        return False
    if failures and all(can_rerun(ctx, test) for test in failures):
        return len(passing_alone(ctx, sandbox, failures, timeout(ctx, before))) == len(failures)
    return check.seconds < QUICK_S and bool(failures or not before.exit_code)


def can_rerun(ctx: RunContext, test: Test) -> bool:
    """The command holds a name that the agent may have written. It only saves time, so the user is never asked."""
    return bool(test.rerun) and not approvals.needs_approval(ctx.spec, test.rerun)


def rerun(ctx: RunContext, sandbox: Sandbox, tests: Sequence[Test], seconds: float) -> tuple[Test, ...]:
    commands = dict.fromkeys(f"({test.rerun})" for test in tests[:MAX_RERUNS] if can_rerun(ctx, test))
    return run(ctx, sandbox, "; ".join(commands), seconds).tests if commands else ()


def passing_alone(ctx: RunContext, sandbox: Sandbox, failures: Sequence[Test], seconds: float) -> list[str]:
    passed = {test.name for test in rerun(ctx, sandbox, failures, seconds) if test.outcome == "passed"}
    return [test.name for test in failures if test.name in passed]


def is_known(ctx: RunContext, test: Test) -> bool:
    """A short name excuses only what failed on the base, since other tests may share it."""
    given = ctx.options.known_failures
    if any(test.name == known or fnmatchcase(test.name, known) for known in given):
        return True
    return any(is_named(test.name, known) for known in given) and test.name in ctx.state.verification.failed_on_base


def unexcused(ctx: RunContext, check: Check) -> list[Test]:
    return [test for test in check.failures if not is_known(ctx, test)]


def is_green(ctx: RunContext, check: Check, before: Check) -> bool:
    if check.timed_out or unexcused(ctx, check):
        return False
    return check.exit_code == 0 or (bool(check.failures) and check.exit_code == before.exit_code)


def all_green(ctx: RunContext, checks: Sequence[Check]) -> bool:
    return all(is_green(ctx, check, before) for check, before in zip(checks, baseline(ctx), strict=True))


def by_name(checks: Iterable[Check]) -> dict[str, Test]:
    """A test that several checks run takes its worst outcome, though one check may skip what another runs."""
    rank = {"skipped": 0, "passed": 1, "failed": 2}
    tests = sorted((test for check in checks for test in check.tests), key=lambda test: rank[test.outcome])
    return {test.name: test for test in tests}
