"""What the detectors find, and what the monitor reports."""

from dataclasses import dataclass
from typing import Literal

Topic = Literal["loop", "todo", "workaround", "errors", "scope"]


@dataclass(frozen=True)
class Signal:
    topic: Topic
    key: str  # the signal is repeated until an `Alert` or a `Message` event carries this key
    text: str  # one sentence for the user; empty for a nudge alone
    evidence: str = ""
    nudge: str = ""  # a message for the agent
    stop: bool = False


@dataclass(frozen=True)
class Loop:
    """A loop that a detector found. The monitor decides whether to nudge the agent or stop the run."""

    key: str  # the same for as long as this loop lasts
    text: str
    evidence: str
    nudge: str
    stuck: bool = False
