"""What running a check showed."""

from typing import Literal

from msgspec import Struct


class Test(Struct, frozen=True, omit_defaults=True):
    name: str  # as its runner names it, and the same in every checkout
    outcome: Literal["passed", "failed", "skipped"]
    file: str = ""  # relative to the workspace, where the runner tells
    message: str = ""  # of a failure: the assertion, in a few lines
    place: str = ""  # of a failure: path:line
    rerun: str = ""  # of a failure or a new test: the shell command that runs this test alone
    description: str = ""  # the first line of its docstring, where the runner prints that beside its name


class Check(Struct, frozen=True, omit_defaults=True):
    command: str
    exit_code: int
    seconds: float
    output: str  # cut to head and tail
    timed_out: bool = False
    runners: tuple[str, ...] = ()  # empty when only the exit status is known
    tests: tuple[Test, ...] = ()

    @property
    def failures(self) -> list[Test]:
        return [test for test in self.tests if test.outcome == "failed"]
