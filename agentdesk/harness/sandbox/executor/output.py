"""Captures the output of commands in bounded memory and disk space."""

import codecs
import os
from contextlib import suppress

MAX_LOG = 16_000_000
MAX_LOGS = 128_000_000
MIN_KEPT = 128_000  # bytes of each end of the output; generous, since cleaning can shrink them a lot


class Logs:
    """The files that store long output. The oldest are deleted when the total gets too large."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.sizes: dict[str, int] = {}
        with suppress(OSError):
            for entry in sorted(os.scandir(folder), key=lambda entry: entry.stat().st_mtime):
                self.sizes[entry.path] = entry.stat().st_size

    def create(self) -> str:
        path = f"{self.folder}/{os.urandom(4).hex()}.log"
        os.makedirs(self.folder, exist_ok=True)
        open(path, "xb").close()
        return path

    def append(self, path: str, data: bytes) -> None:
        with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NONBLOCK | os.O_NOFOLLOW), "wb") as file:
            file.write(data)
        self.sizes[path] = self.sizes.pop(path, 0) + len(data)
        while sum(self.sizes.values()) > MAX_LOGS:
            del self.sizes[oldest := next(iter(self.sizes))]
            with suppress(OSError):
                os.unlink(oldest)


class Capture:
    """Keeps the start and end of some output in memory. Output that is too long to show also goes to a log."""

    def __init__(self, limit: int, logs: Logs) -> None:
        self.limit, self.logs = limit, logs
        self.kept = max(4 * limit, MIN_KEPT)
        self.data = bytearray()
        self.size = self.logged = 0
        self.log, self.log_failed = "", False

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self.data += chunk
        if self.size > self.limit and self.logged < MAX_LOG and not self.log_failed:
            unlogged = (chunk if self.log else bytes(self.data))[: MAX_LOG - self.logged]
            try:
                self.log = self.log or self.logs.create()
                self.logs.append(self.log, unlogged)
                self.logged += len(unlogged)
            except OSError:
                self.log, self.log_failed = "", True
        del self.data[self.kept : -self.kept]

    def hold_back(self) -> bytes:
        """Removes and returns an incomplete UTF-8 character at the end."""
        end = bytes(self.data[-3:])
        half = end[codecs.utf_8_decode(end, "ignore", False)[1] :]
        del self.data[len(self.data) - len(half) :]
        self.size -= len(half)
        return half
