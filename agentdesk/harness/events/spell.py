"""Before the model is asked anything, and letting go."""

from typing import Literal

from msgspec import Struct

from agentdesk.harness.evidence import Finding
from agentdesk.harness.results import Check

from .base import Ending, Event


class Based(Event, frozen=True):
    """The commit that the run starts from."""

    commit: str
    name: str
    committed_at: float
    warnings: tuple[str, ...] = ()


class Jailed(Event, frozen=True):
    """A sandbox started. Whoever takes the run over kills it first."""

    pid: int
    started: float


class SetUp(Event, frozen=True):
    result: Check
    serves: bool = False  # it left something running, which ends with the sandbox


class Baselined(Event, frozen=True):
    checks: tuple[Check, ...]
    hosts: tuple[str, ...] = ()  # that setup and the checks used, and that the project may use from now on
    cached: bool = False
    flaky: tuple[str, ...] = ()  # tests that failed and then passed


class FileChange(Struct, frozen=True):
    path: str
    status: str
    added: int
    removed: int


class Ended(Event, frozen=True):
    status: Ending
    reason: str
    summary: str = ""
    findings: tuple[Finding, ...] = ()
    branch: str = ""
    commit: str = ""
    files: tuple[FileChange, ...] = ()
    letter: int = 0  # the cancel that ended it
    costs: dict[str, float] = {}  # USD, by role


class Parked(Event, frozen=True):
    """The worker lets go of a run that is still open."""

    status: Literal["queued", "waiting", "paused"]
    reason: str
    until: float | None = None
    cause: Literal["", "provider", "spend_cap"] = ""
