"""Counts the turns that an agent spends after its work looks done."""

from fnmatch import fnmatchcase

from agentdesk.harness import events as ev
from agentdesk.harness.events.results import Check

from . import shell
from .signal import Signal
from .step import Step

NUDGE_AT = 10
NUDGE = (
    f"The checks passed {NUDGE_AT} turns ago and no todo item is open. If the task is done, call `finish`. "
    "If it is not, put what is left on your todo list."
)


class Lateness:
    def __init__(self, known_failures: tuple[str, ...]) -> None:
        self.known_failures = known_failures
        self.known: list[str] = []  # the tests that failed on the base, and may
        self.checks: list[str] = []
        self.red: set[str] = set()
        self.was_red = self.open_items = False
        self.earlier = 0  # late turns before the run last ended or the user last wrote
        self.turns = self.start = 0

    def is_known(self, name: str) -> bool:
        return any(name == known or fnmatchcase(name, known) for known in self.known_failures)

    def baselined(self, checks: tuple[Check, ...]) -> None:
        self.checks = [check.command for check in checks]
        self.known = [test.name for check in checks for test in check.failures if self.is_known(test.name)]
        for check in checks:
            self.mark(check.command, self.passes(check))

    def passes(self, check: Check) -> bool:
        if failures := check.failures:
            return not check.timed_out and all(self.is_known(test.name) for test in failures)
        return not (check.timed_out or check.exit_code)

    def gated(self, gate: ev.ChecksRan) -> None:
        if gate.green and not gate.quick:
            self.red.clear()
        for check in gate.checks:
            self.mark(check.command, gate.green or self.passes(check))

    def ran(self, step: Step) -> None:
        for check in {*self.checks, *self.red} if step.command else ():
            if (rest := shell.after_check(step.command, check)) is None:
                continue
            if step.failed:
                self.mark(check, False)
            elif not step.result.running and shell.proves(step.command, rest):
                self.mark(check, True)

    def mark(self, check: str, green: bool) -> None:
        if green:
            self.red.discard(check)
        else:
            self.red.add(check)
            self.was_red, self.turns = True, 0

    def listed(self, items: tuple[ev.Item, ...]) -> None:
        self.open_items = any(item.status != "done" for item in items)
        if self.open_items:
            self.turns = 0

    def tick(self, turn: int) -> None:
        if self.was_red and not self.red and not self.open_items:
            self.start = self.start if self.turns else turn
            self.turns += 1

    def restart(self) -> None:
        """There may be new work, of which the checks have said nothing yet."""
        self.earlier, self.turns, self.was_red = self.earlier + self.turns, 0, bool(self.red)

    def signals(self) -> list[Signal]:
        return [Signal("loop", f"late:{self.start}", "", nudge=NUDGE)] if self.turns >= NUDGE_AT else []
