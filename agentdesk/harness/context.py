"""One agent's conversation, as a fold over its events.

Thinking is signed against everything before it, so messages are only ever appended until the next `Opened`.
"""

from dataclasses import dataclass, field

import msgspec

from . import events as ev
from .events import Json

BYTES_PER_TOKEN = 3  # code runs at three to four; the next reply's usage corrects the guess
USABLE = ("tool_use", "end_turn", "max_tokens", "stop_sequence", "pause_turn")  # any other reply is dropped whole
THINKING = ("thinking", "redacted_thinking")


def estimate(value: object) -> int:
    return len(msgspec.json.encode(value)) // BYTES_PER_TOKEN


@dataclass
class Conversation:
    opened: ev.Opened | None = None
    messages: list[Json] = field(default_factory=list)
    last: ev.Transition | None = None
    reply: ev.Replied | None = None
    open_calls: dict[str, Json] = field(default_factory=dict)  # tool_use blocks with no result yet
    begun: set[str] = field(default_factory=set)  # those of them that have started
    call_ids: set[str] = field(default_factory=set)
    topics: set[str] = field(default_factory=set)
    counted: int = 0  # tokens, as of the last reply
    guessed: int = 0  # tokens since
    # Each counts a run of them, up to now
    failed_requests: int = 0
    failed_calls: int = 0
    quiet_replies: int = 0

    @property
    def tokens(self) -> int:
        return self.counted + self.guessed

    def apply(self, event: ev.Event) -> None:
        if isinstance(event, ev.Transition):
            self.last = event
        match event:
            case ev.Opened():
                self.opened, self.messages, self.counted = event, [], 0
                self.guessed = estimate([event.system, event.tools])
                self.add({"type": "text", "text": event.prompt})
            case ev.Replied():
                self.take(event)
            case ev.RequestFailed(cause):
                self.failed_requests += cause != "interrupted"
                if cause == "thinking":
                    self.forget_thinking()
            case ev.Called():
                self.begun.add(event.id)
            case ev.Returned():
                self.answer(event)
            case ev.Told() if self.opened:  # before that, the first prompt carries the user's words
                self.topics.add(event.topic)
                self.add({"type": "text", "text": f"From the user:\n{event.text}" if event.letter else event.text})
            case ev.Stopped():
                self.failed_requests = self.failed_calls = self.quiet_replies = 0
                self.topics.clear()

    def take(self, reply: ev.Replied) -> None:
        content = sendable(reply.content) if reply.stop_reason in USABLE else []
        self.reply, self.failed_requests = reply, 0
        self.open_calls = {block["id"]: block for block in content if block["type"] == "tool_use"}
        self.call_ids.update(self.open_calls)
        self.quiet_replies = 0 if self.open_calls else self.quiet_replies + 1
        if content:
            self.messages.append({"role": "assistant", "content": content})
            if reply.usage.prompt:
                self.counted, self.guessed = reply.usage.prompt + reply.usage.output, 0
            else:  # some local servers count nothing
                self.guessed += estimate(content)

    def answer(self, result: ev.Returned) -> None:
        self.begun.discard(result.id)
        if self.open_calls.pop(result.id, None):
            self.failed_calls = self.failed_calls + 1 if result.error else 0
            block: Json = {"type": "tool_result", "tool_use_id": result.id, "content": result.text}
            self.add(block | {"is_error": True} if result.error else block)

    def add(self, block: Json) -> None:
        if not self.messages or self.messages[-1]["role"] != "user":
            self.messages.append({"role": "user", "content": []})
        content = self.messages[-1]["content"]
        results = sum(other["type"] == "tool_result" for other in content)  # they must come before any text
        content.insert(results if block["type"] == "tool_result" else len(content), block)
        self.guessed += estimate(block)

    def forget_thinking(self) -> None:
        """The one recovery from a signature that the API no longer accepts."""
        for message in self.messages:
            message["content"] = [block for block in message["content"] if block["type"] not in THINKING]


def sendable(content: list[Json]) -> list[Json]:
    """The API writes blank text, and thinking that was cut off, but does not take them back."""
    blocks = [block for block in content if block["type"] != "text" or block["text"].strip()]
    while blocks and blocks[-1]["type"] in THINKING:
        blocks.pop()
    return blocks
