"""What trying a setup and its checks showed."""

from msgspec import Struct

from agentdesk.harness.events.evidence import Counts
from agentdesk.harness.text import plural

REPAIR_USD = 0.5


class TrialResult(Struct, frozen=True):
    setup: str = ""
    checks: tuple[str, ...] = ()
    tests: Counts = Counts()
    seconds: float = 0  # that the checks took
    problem: str = ""  # why the commands do not work, in one sentence
    output: str = ""  # of the command that failed
    notes: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()  # that the commands used

    @property
    def works(self) -> bool:
        return bool(self.checks) and not self.problem

    @property
    def summary(self) -> str:
        passed, took = self.tests.passed, f"in {max(round(self.seconds), 1):,} s"
        if not self.works:
            return self.problem
        if not passed:
            return f"The checks pass {took}, but do not tell which tests ran."
        return f"{plural(passed, 'test')} {'passes' if passed == 1 else 'pass'} {took}."
