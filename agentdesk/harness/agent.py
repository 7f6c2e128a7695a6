"""One loop's view of the run: its role, its conversation, and its own name on what it records."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec.structs import replace

from . import events as ev
from .context import Conversation
from .desk import Desk

if TYPE_CHECKING:
    from .tool import Tool

MAX_OUTPUT = 16_000  # characters of one tool result


@dataclass(frozen=True)
class Role:
    name: str  # also its prompt's, and the value of the x-agentdesk-role header
    tools: Mapping[str, "Tool"]
    briefing: Callable[["Agent"], str]  # the first message of a fresh context


@dataclass(frozen=True)
class Agent:
    desk: Desk
    role: Role
    id: str = ev.MAIN

    @property
    def talk(self) -> Conversation:
        return self.desk.state.talks[self.id]

    @property
    def opened(self) -> ev.Opened:
        assert self.talk.opened, "a context is opened before the first request"
        return self.talk.opened

    @property
    def output_limit(self) -> int:
        """Characters for one tool result: about a tenth of a small window."""
        return min(MAX_OUTPUT, self.opened.window // 3)

    def add(self, event: ev.Event) -> None:
        self.desk.log.add(replace(event, agent=self.id))

    def save(self, event: ev.Event) -> None:
        self.desk.log.save(replace(event, agent=self.id))

    def tell(self, text: str, topic: str = "") -> None:
        """Words from the harness. With a topic, they are said once."""
        if not topic or topic not in self.talk.topics:
            self.add(ev.Told(text, topic=topic))
