"""The events with which a worker prepares a run, and those with which it releases the run."""

from typing import Literal

from msgspec import Struct, field

from .base import Ending, Event, Limit
from .evidence import Finding
from .results import Check


class BaseResolved(Event, frozen=True, tag="based"):
    """The commit that the run starts from."""

    commit: str
    name: str
    committed_at: float
    warnings: tuple[str, ...] = ()


class SandboxStarted(Event, frozen=True, tag="jailed"):
    """A sandbox started. Whoever takes the run over kills it first."""

    pid: int
    started: float


class SetupRan(Event, frozen=True, tag="set_up"):
    result: Check
    serves: bool = False  # it left something running, which ends with the sandbox


class BaselineRan(Event, frozen=True, tag="baselined"):
    checks: tuple[Check, ...]
    hosts: tuple[str, ...] = ()  # that setup and the checks used, and that the project may use from now on
    cached: bool = False
    flaky: tuple[str, ...] = ()  # tests that failed and then passed
    path: str = ""  # the PATH that the checks had


class SetupChanged(Event, frozen=True, tag="setup_changed"):
    """The run's setup, checks or PATH changed, so its baseline and the results of its checks no longer count."""


class FileChange(Struct, frozen=True):
    path: str
    status: str
    added: int
    removed: int
    old_path: str = ""  # if it was renamed


class RunEnded(Event, frozen=True, tag="ended"):
    status: Ending
    reason: str
    summary: str = ""
    findings: tuple[Finding, ...] = ()
    branch: str = ""
    commit: str = ""
    files: tuple[FileChange, ...] = ()
    inbox_id: int = field(default=0, name="letter")  # of the cancel that ended it
    costs: dict[str, float] = {}  # USD, by role
    limit: Limit | None = None  # which ran out, if the status is `out_of_budget`


class RunSuspended(Event, frozen=True, tag="parked"):
    """The worker releases a run that is still open."""

    status: Literal["queued", "waiting", "paused"]
    reason: str
    until: float | None = None
    cause: Literal["", "provider", "spend_cap"] = ""
