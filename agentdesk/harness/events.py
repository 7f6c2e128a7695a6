"""Everything that can happen in a run. The log of these is the only record; all else is derived from it.

Events are stored for good: a new field needs a default, and no name changes.
"""

import re
from typing import Any, Literal

import msgspec
from msgspec import Struct

from .evidence import ChangedTest, Movement, Ruling, Trace
from .evidence import Finding as Finding
from .results import Check
from .usage import Usage

Json = dict[str, Any]
MAIN = "main"
Ending = Literal["verified", "needs_review", "blocked", "stuck", "out_of_budget", "failed", "cancelled"]
Miss = Literal["", "edit", "tool"]  # an edit that did not match as sent; a wrong choice of tool or arguments


def kind_of(class_name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", class_name).lower()


class Event(Struct, frozen=True, kw_only=True, omit_defaults=True, tag=kind_of, tag_field="kind"):
    agent: str = MAIN
    clock: float = 0  # seconds that the run has worked, not counting waits and sleep

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


# Before the model is asked anything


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


# The loop. Each of these ends a step, and selects the next in loop.TRANSITIONS.


class Transition(Event, frozen=True):
    pass


class Opened(Transition, frozen=True):
    """A fresh context. The prompt and tools are kept here, since thinking is signed against them."""

    role: str
    model: str
    window: int
    max_output: int
    system: str
    tools: tuple[Json, ...]
    prompt: str


class Requested(Transition, frozen=True):
    role: str
    model: str
    max_tokens: int
    reserved: float  # USD: the most that the request can cost
    if_lost: float  # USD: what it is counted as, should a crash hide the reply


class Replied(Transition, frozen=True):
    role: str
    model: str
    content: list[Json]
    stop_reason: str
    usage: Usage
    usd: float
    saved: float = 0  # USD, by the cache
    detail: str = ""

    @property
    def text(self) -> str:
        return "\n\n".join(block["text"] for block in self.content if block["type"] == "text")


class RequestFailed(Transition, frozen=True):
    cause: str  # a ModelError's kind, or "lost"
    message: str
    usage: Usage = Usage()
    usd: float = 0
    retry_in: float = 0


class Summarised(Transition, frozen=True):
    """A context is closed. The next one opens on this."""

    summary: str  # the model's; empty if it wrote nothing of use
    recent: str  # the last steps, listed by code
    tokens: int  # that the context held
    window: int = 0  # if the server named a smaller one than was assumed
    by_choice: bool = False  # of the shape; the context was not full


class Acted(Transition, frozen=True):
    """Every call of the last reply has its result, but for a `finish`."""


class Continued(Transition, frozen=True):
    """The agent gets another turn."""


class Claim(Struct, frozen=True, omit_defaults=True):
    text: str
    command: str = ""
    tests: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    requirement: str = ""


class TestChange(Struct, frozen=True):
    test: str
    why: str


class Finished(Transition, frozen=True):
    """The agent says that it has finished. Nothing here is checked yet."""

    outcome: Literal["done", "blocked"]
    summary: str
    claims: tuple[Claim, ...] = ()
    test_changes: tuple[TestChange, ...] = ()
    followups: tuple[str, ...] = ()
    call: str = ""  # empty when it only stopped calling tools


class Stopped(Transition, frozen=True):
    """An agent's loop is over."""

    status: Ending
    reason: str  # one sentence
    summary: str = ""  # the agent's own words
    findings: tuple[Finding, ...] = ()
    commit: str = ""  # the checkpoint that was judged, if one was


# Within a step


class Told(Event, frozen=True):
    """Words for the agent: the user's, from a letter in the inbox, or else the harness's."""

    text: str
    letter: int = 0
    topic: str = ""  # of the harness's words, so that each is said once
    question: str = ""  # the call that asked what this answers


class Called(Event, frozen=True):
    id: str
    name: str
    title: str  # one line for the page


class Edit(Struct, frozen=True):
    path: str  # relative to the workspace, if it is inside
    before: str  # digests of its content; empty where there was no file
    after: str


class Returned(Event, frozen=True):
    id: str
    name: str
    title: str
    text: str  # what the model is shown
    error: bool = False
    diff: str = ""  # for the page alone
    seconds: float = 0
    exit_code: int = 0  # of a command
    running: bool = False  # a job that has not ended
    edits: tuple[Edit, ...] = ()  # made by a file tool
    miss: Miss = ""
    read: str = ""  # the file whose numbered lines the text holds


class Item(Struct, frozen=True):
    text: str
    status: Literal["pending", "in_progress", "done"] = "pending"


class Listed(Event, frozen=True):
    """The whole todo list."""

    items: tuple[Item, ...]


class Noted(Event, frozen=True):
    """The whole of the run's notes."""

    text: str
    inherited: bool = False  # from the project or an earlier run


class Asked(Event, frozen=True):
    call: str
    question: str
    options: tuple[str, ...] = ()
    assumption: str = ""  # without one, the run waits
    about: Literal["", "host", "command", "walls", "plan"] = ""  # what the harness asks about; empty if the agent asks
    host: str = ""


class Ruled(Event, frozen=True):
    """A decision of the policy, or of the user in its place."""

    rule: Literal["host", "protected", "command"]
    subject: str
    allowed: bool
    by_user: bool = False
    for_project: bool = False
    attempt: bool = False  # at the walls, by the agent


class Reached(Event, frozen=True):
    """Hosts that the run used for the first time."""

    hosts: tuple[str, ...]


class Assigned(Event, frozen=True):
    """The start of an agent that another agent, or the harness, has given a task."""

    role: str
    task: str
    parent: str = ""  # an agent; for a worker, the call that hired it with others
    call: str = ""  # the parent's


class Alerted(Event, frozen=True):
    """Something that the user should know before the run ends."""

    topic: str  # such as "loop"
    text: str
    evidence: str = ""
    key: str = ""  # what it is about, so that it is raised once


class Granted(Event, frozen=True):
    """The run's limits from here on, each counted from its start."""

    usd: float
    turns: int
    seconds: float
    tokens: int | None = None


class Gated(Event, frozen=True):
    """The checks ran in the workspace."""

    green: bool
    text: str  # what the agent is told
    checks: tuple[Check, ...] = ()  # with the failed tests alone
    passed: int = 0
    quick: bool = False  # only the quick_check ran
    flaky: tuple[str, ...] = ()


class Tried(Event, frozen=True):
    """Setup and the checks ran on a fresh checkout: of the work, of it with the original tests, or of the base with
    the new tests.
    """

    purpose: Literal["proof", "originals", "base"]
    commit: str
    green: bool
    checks: tuple[Check, ...]  # or setup alone, if that failed
    flaky: tuple[str, ...] = ()
    setup_failed: bool = False
    rewritten: tuple[str, ...] = ()  # test files that changed on disk as it ran


class Judged(Event, frozen=True):
    """The evidence for the ending that follows."""

    claims: tuple[Ruling, ...] = ()
    requirements: tuple[Trace, ...] = ()
    changed_tests: tuple[ChangedTest, ...] = ()
    tests: Movement | None = None  # None if no runner named its tests
    notes: tuple[str, ...] = ()  # what bounds the verdict without casting doubt on it
    followups: tuple[str, ...] = ()


class SentBack(Event, frozen=True):
    """A `finish` went back to the agent, with findings that it can mend."""

    findings: tuple[Finding, ...]


class Checkpointed(Event, frozen=True):
    commit: str


class Warmed(Event, frozen=True):
    """A request with no output kept the prompt in the cache."""

    usage: Usage
    usd: float


class Planned(Event, frozen=True):
    text: str


class Merged(Event, frozen=True):
    """Workers' changes were merged into the run's. The workspace is made again from `commit`."""

    call: str
    commit: str
    met: tuple[str, ...]  # requirements
    text: str  # what the planner is told


class Rewound(Event, frozen=True):
    """The user put the files back to a checkpoint."""

    commit: str


class Slept(Event, frozen=True):
    """The machine was asleep."""

    seconds: float


class Resumed(Event, frozen=True):
    """A worker took the run over from one that died."""

    error: str = ""


# Letting go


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


def kinds(base: type[Event] = Event) -> list[type[Event]]:
    return [leaf for child in base.__subclasses__() for leaf in kinds(child) or [child]]


KINDS = {kind_of(kind.__name__): kind for kind in kinds()}


def encode(event: Event) -> str:
    return msgspec.json.encode(event).decode()


def decode(kind: str, data: str) -> Event:
    return msgspec.json.decode(data, type=KINDS[kind])
