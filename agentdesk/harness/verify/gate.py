"""The checks, run in the agent's workspace, and what the agent is told of them."""

from fnmatch import fnmatchcase

from msgspec.structs import replace

from agentdesk.harness import events as ev
from agentdesk.harness.desk import Desk
from agentdesk.harness.results import Check, Test
from agentdesk.harness.sandbox import cut

from .runners import run_check

MAX_SHOWN = 8  # failures, in full
MAX_NAMED = 20
MAX_OUTPUT = 3000  # characters, of a check that names no test
LEAST_TIMEOUT_S = 60


def run_gate(desk: Desk) -> ev.Gated:
    assert desk.state.baseline
    results, problems = [], []
    for before in desk.state.baseline.checks:
        check = run_check(desk.sandbox, before.command, timeout(desk, before))
        desk.safe_point()
        results.append(check)
        if not is_green(desk, check, before):
            problems.append(describe(desk, check))
    return ev.Gated(
        green=not problems,
        text="\n\n".join(problems) or "The checks pass.",
        checks=tuple(replace(check, tests=tuple(check.failures)) for check in results),
        passed=sum(test.outcome == "passed" for check in results for test in check.tests),
    )


def run_quick_check(desk: Desk, seconds: float) -> ev.Gated:
    check = run_check(desk.sandbox, desk.options.quick_check, seconds)
    green = is_green(desk, check, check)
    text = f"`{check.command}` passes." if green else describe(desk, check)
    passed = sum(test.outcome == "passed" for test in check.tests)
    return ev.Gated(green, text, (replace(check, tests=tuple(check.failures)),), passed, quick=True)


def timeout(desk: Desk, before: Check) -> float:
    """A suite that failed early on the base says little of how long it takes, so each timeout buys the next more."""
    patience = 4**desk.state.gate_timeouts if before.exit_code else 1
    return float(min((LEAST_TIMEOUT_S + 5 * before.seconds) * patience, desk.options.max_minutes * 60))


def is_known(desk: Desk, test: Test) -> bool:
    return any(test.name == known or fnmatchcase(test.name, known) for known in desk.options.known_failures)


def is_green(desk: Desk, check: Check, before: Check) -> bool:
    if check.timed_out or not all(is_known(desk, test) for test in check.failures):
        return False
    return check.exit_code == 0 or (bool(check.failures) and check.exit_code == before.exit_code)


def describe(desk: Desk, check: Check) -> str:
    failures = [test for test in check.failures if not is_known(desk, test)]
    how = f"timed out after {check.seconds:.0f} s" if check.timed_out else f"exited with {check.exit_code}"
    lines = [f"`{check.command}` {how}.", *map(describe_failure, failures[:MAX_SHOWN])]
    if rest := failures[MAX_SHOWN:]:
        lines.append(f"Also failing: {names(rest)}")
    if check.timed_out or not failures:
        lines.append(cut(check.output, MAX_OUTPUT))
    return "\n".join(lines).strip()


def describe_failure(test: Test) -> str:
    parts = [test.message.strip().replace("\n", "\n  "), test.place and f"at {test.place}"]
    return "\n  ".join(filter(None, [f"FAILED {test.name}", *parts, test.rerun and f"rerun: {test.rerun}"]))


def names(tests: list[Test]) -> str:
    more = f" and {len(tests) - MAX_NAMED} more" if len(tests) > MAX_NAMED else ""
    return ", ".join(test.name for test in tests[:MAX_NAMED]) + more


def describe_baseline(desk: Desk) -> str:
    """It spares the agent a first run of the suite."""
    assert desk.state.baseline
    lines = ["`finish` runs these checks. Before your work:"]
    for check in desk.state.baseline.checks:
        if is_green(desk, check, check):
            lines.append(f"`{check.command}` passed in {check.seconds:.0f} s.")
        else:
            lines.append(describe(desk, check))
        if known := [test for test in check.failures if is_known(desk, test)]:
            lines.append(f"Known failures, which you may leave: {names(known)}")
    return "\n".join(lines)
