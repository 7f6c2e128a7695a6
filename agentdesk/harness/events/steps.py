"""What happens within a step of the loop."""

from typing import Literal

from msgspec import Struct

from agentdesk.harness.evidence import ChangedTest, Finding, Movement, Ruling, Trace
from agentdesk.harness.results import Check
from agentdesk.harness.usage import Usage

from .base import Event, Miss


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
    digest: str = ""  # of a command that a claim cites; the decision stands whenever the verdict would run it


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


class Omission(Struct, frozen=True):
    path: str
    why: str  # it follows "because"
    requirement: str = ""  # if set, any merged work that meets it makes up for the omission


class LeftOut(Event, frozen=True):
    """Edits that no checkpoint holds, in a workspace that is about to be removed."""

    omissions: tuple[Omission, ...]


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
