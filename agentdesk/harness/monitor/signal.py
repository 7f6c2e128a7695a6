from dataclasses import dataclass
from typing import Literal

Topic = Literal["loop", "todo", "workaround", "errors", "scope"]


@dataclass(frozen=True)
class Signal:
    topic: Topic
    key: str  # it is returned until an `Alerted` or a `Told` carries this
    text: str  # one sentence for the user; empty for a nudge alone
    evidence: str = ""
    nudge: str = ""  # words for the agent
    stop: bool = False


@dataclass(frozen=True)
class Loop:
    """What a detector suspects. The watch decides whether that is a nudge or the end."""

    key: str  # the same for as long as this loop lasts
    text: str
    evidence: str
    nudge: str
    hopeless: bool = False
