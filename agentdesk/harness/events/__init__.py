"""Everything that can happen in a run. The log of these is the only record; all else is derived from it.

Events are stored for good: a new field needs a default, and no name changes.
"""

import msgspec

from agentdesk.harness.evidence import Finding

from .base import MAIN, Ending, Event, Json, Miss, kind_of
from .spell import Based, Baselined, Ended, FileChange, Jailed, Parked, SetUp
from .steps import (
    Alerted,
    Asked,
    Assigned,
    Called,
    Checkpointed,
    Edit,
    Gated,
    Granted,
    Item,
    Judged,
    LeftOut,
    Listed,
    Merged,
    Noted,
    Omission,
    Planned,
    Reached,
    Resumed,
    Returned,
    Rewound,
    Ruled,
    SentBack,
    Slept,
    Told,
    Tried,
    Warmed,
)
from .transitions import (
    Acted,
    Claim,
    Continued,
    Finished,
    Opened,
    Replied,
    Requested,
    RequestFailed,
    Stopped,
    Summarised,
    TestChange,
    Transition,
)

__all__ = [
    "KINDS",
    "MAIN",
    "Acted",
    "Alerted",
    "Asked",
    "Assigned",
    "Based",
    "Baselined",
    "Called",
    "Checkpointed",
    "Claim",
    "Continued",
    "Edit",
    "Ended",
    "Ending",
    "Event",
    "FileChange",
    "Finding",
    "Finished",
    "Gated",
    "Granted",
    "Item",
    "Jailed",
    "Json",
    "Judged",
    "LeftOut",
    "Listed",
    "Merged",
    "Miss",
    "Noted",
    "Omission",
    "Opened",
    "Parked",
    "Planned",
    "Reached",
    "Replied",
    "RequestFailed",
    "Requested",
    "Resumed",
    "Returned",
    "Rewound",
    "Ruled",
    "SentBack",
    "SetUp",
    "Slept",
    "Stopped",
    "Summarised",
    "TestChange",
    "Told",
    "Transition",
    "Tried",
    "Warmed",
    "decode",
    "encode",
]


def kinds(base: type[Event] = Event) -> list[type[Event]]:
    return [leaf for child in base.__subclasses__() for leaf in kinds(child) or [child]]


KINDS = {kind_of(kind.__name__): kind for kind in kinds()}


def encode(event: Event) -> str:
    return msgspec.json.encode(event).decode()


def decode(kind: str, data: str) -> Event:
    return msgspec.json.decode(data, type=KINDS[kind])
