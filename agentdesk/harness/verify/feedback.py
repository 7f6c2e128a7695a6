"""What the agent is told of the checks."""

from collections.abc import Sequence

from agentdesk.harness.events.results import Check, Test
from agentdesk.harness.session.run_context import RunContext
from agentdesk.harness.text import cut

from .checks import baseline, by_name, is_green, is_known, unexcused

MAX_SHOWN = 8  # failures, in full
MAX_NAMED = 20
MAX_OUTPUT = 3000  # characters, of a check that names no test
HISTORY = {"passed": " (it passed before your work)", "failed": " (it failed before your work too)", "skipped": ""}


def describe(ctx: RunContext, check: Check, before: Check | None = None) -> str:
    failures = unexcused(ctx, check)
    earlier = by_name([before] if before else [])
    failures.sort(key=lambda test: test.name in earlier and earlier[test.name].outcome == "failed")
    how = f"timed out after {check.seconds:.0f} s" if check.timed_out else f"exited with {check.exit_code}"
    lines = [f"`{check.command}` {how}."]
    lines += [describe_failure(test, earlier.get(test.name)) for test in failures[:MAX_SHOWN]]
    if rest := failures[MAX_SHOWN:]:
        lines.append(f"Also failing: {names([test.name for test in rest])}")
    if unreached := len(earlier.keys() - {test.name for test in check.tests}):
        lines.append(f"{unreached} of the tests that ran before your work were not reached.")
    if check.timed_out or not failures:
        lines.append(cut(check.output, MAX_OUTPUT))
    return "\n".join(lines).strip()


def describe_red(ctx: RunContext, checks: Sequence[Check]) -> str:
    pairs = zip(checks, baseline(ctx), strict=True)
    return "\n\n".join(describe(ctx, check, before) for check, before in pairs if not is_green(ctx, check, before))


def describe_failure(test: Test, before: Test | None = None) -> str:
    parts = [test.message.strip().replace("\n", "\n  "), test.place and f"at {test.place}"]
    title = f"FAILED {test.name}{HISTORY[before.outcome] if before else ''}"
    return "\n  ".join(filter(None, [title, *parts, test.rerun and f"rerun: {test.rerun}"]))


def names(given: Sequence[str], most: int = MAX_NAMED) -> str:
    return ", ".join(given[:most]) + (f" and {len(given) - most} more" if len(given) > most else "")


def describe_baseline(ctx: RunContext) -> str:
    """It spares the agent a first run of the suite."""
    assert ctx.state.verification.baseline
    lines = ["`finish` runs these checks. Before your work:"]
    for check in baseline(ctx):
        if is_green(ctx, check, check):
            lines.append(f"`{check.command}` passed in {check.seconds:.0f} s.")
        else:
            lines.append(describe(ctx, check))
        if known := [test.name for test in check.failures if is_known(ctx, test)]:
            lines.append(f"Known failures, which you may leave: {names(known)}")
    if flaky := ctx.state.verification.baseline.flaky:
        lines.append(f"These failed and then passed alone, so they may be flaky: {names(flaky)}")
    return "\n".join(lines)
