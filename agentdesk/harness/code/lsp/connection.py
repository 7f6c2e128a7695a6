"""A JSON-RPC connection to a language server. It has no thread, so messages move only while a caller waits."""

import json
import selectors
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from agentdesk.harness.agent.tool import ToolError
from agentdesk.harness.events import Json
from agentdesk.harness.sandbox import Attached
from agentdesk.harness.session.cancellation import NAP_S, Cancellation

MAX_HEADER = 8000  # bytes
MAX_MESSAGE = 32_000_000
CHUNK = 1 << 18
MAX_REASON = 300


class Connection:
    """Raises OSError or ValueError when the server is dead, slow or garbled."""

    def __init__(
        self, program: Attached, on_notification: Callable[[str, Any], None], cancellation: Cancellation
    ) -> None:
        self.program, self.on_notification, self.cancellation = program, on_notification, cancellation
        self.incoming, self.outgoing = bytearray(), bytearray()
        self.request_id = 0
        self.answer: Json | None = None

    def notify(self, method: str, params: Json) -> None:
        self.send({"method": method, "params": params})

    def request(self, method: str, params: Json, deadline: float) -> Any:
        self.request_id, self.answer = self.request_id + 1, None
        self.send({"id": self.request_id, "method": method, "params": params})
        self.wait(lambda: self.answer is not None, deadline)
        answer: Any = self.answer
        if answer is None:
            raise TimeoutError("it gave no answer in time")
        if error := answer.get("error"):
            raise ToolError(f"The language server refused: {str(error['message'])[:MAX_REASON]}")
        return answer.get("result")

    def send(self, message: Json) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.outgoing += b"Content-Length: %d\r\n\r\n%b" % (len(body), body)

    def wait(self, is_done: Callable[[], bool], deadline: float) -> bool:
        while not is_done() and (left := deadline - time.monotonic()) > 0:
            if self.cancellation.interruption:
                raise InterruptedError("the run was interrupted")
            self.exchange(min(left, NAP_S))
        return is_done()

    def exchange(self, seconds: float) -> None:
        """Reads and writes together, since a server that cannot write may stop reading."""
        socket = self.program.socket
        with selectors.DefaultSelector() as selector:
            selector.register(socket, selectors.EVENT_READ | selectors.EVENT_WRITE * bool(self.outgoing))
            selector.select(seconds)
        with suppress(BlockingIOError):
            if not (data := socket.recv(CHUNK)):
                raise ConnectionError("it ended")
            self.incoming += data
        while (message := self.next_message()) is not None:
            self.handle(message)
        with suppress(BlockingIOError):
            del self.outgoing[: socket.send(self.outgoing[:CHUNK]) if self.outgoing else 0]

    def next_message(self) -> Json | None:
        header, gap, _ = bytes(self.incoming[:MAX_HEADER]).partition(b"\r\n\r\n")
        if not gap and len(header) < MAX_HEADER:
            return None
        size = header.lower().partition(b"content-length:")[2].partition(b"\r\n")[0].strip()
        if not gap or not size.isdigit() or int(size) > MAX_MESSAGE:
            raise ValueError("it sent a garbled message")
        start = len(header + gap)
        if len(self.incoming) < (end := start + int(size)):
            return None
        message = dict(json.loads(self.incoming[start:end]))
        del self.incoming[:end]
        return message

    def handle(self, message: Json) -> None:
        if "method" not in message:
            self.answer = message if message.get("id") == self.request_id else self.answer
        elif "id" not in message:
            self.on_notification(message["method"], message.get("params"))
        elif message["method"] == "workspace/configuration":
            self.send({"id": message["id"], "result": [None] * len(message["params"]["items"])})
        else:  # some wait for an answer before they go on
            self.send({"id": message["id"], "result": None})
