"""The protocol between the harness and the executor.

The executor's standard input is a socket to the harness. For each call the harness passes a new socket over it, which
carries one message each way. So calls overlap without any bookkeeping.
"""

import errno
import json
import socket
from contextlib import suppress
from typing import Any

Message = dict[str, Any]
Reply = tuple[Message, bytes]


def send(call: socket.socket, message: Message, data: bytes = b"") -> None:
    call.sendall(json.dumps({**message, "bytes": len(data)}).encode() + b"\n" + data)


def receive(call: socket.socket) -> Reply:
    with call.makefile("rb") as stream:
        if (line := stream.readline()).endswith(b"\n"):
            message = json.loads(line)
            size = message.pop("bytes")
            if len(data := stream.read(size)) == size:
                return message, data
    raise ConnectionResetError(errno.ECONNRESET, "The other end went away")


def answer(call: socket.socket, message: Message, data: bytes = b"") -> None:
    with call, suppress(OSError):
        send(call, message, data)
