"""The services of this machine that a project lets in: `5432`, `db=localhost:5432`, `/run/postgresql/.s.PGSQL.5432`."""

import fcntl
import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from agentdesk.harness.errors import UserError

LOOK_EVERY_S = 0.25
ENTRY = re.compile(
    r"(?:(?P<name>[\w-]+)\s*[=:]\s*)??(?:(?:localhost:|127\.0\.0\.1:|:)?(?P<port>\d{1,5})|(?:unix:)?(?P<path>/.+))"
)


@dataclass(frozen=True)
class Service:
    """A port or socket of this machine. It has the same address inside the sandbox."""

    name: str
    port: int = 0
    path: str = ""

    @property
    def address(self) -> str:
        return self.path or f"localhost:{self.port}"


def parse(entries: tuple[str, ...]) -> list[Service]:
    return [parse_entry(entry.strip()) for entry in entries]


def parse_entry(entry: str) -> Service:
    found = ENTRY.fullmatch(entry)
    if not found or (found["port"] and not 0 < int(found["port"]) < 2**16):
        raise UserError(
            f"{entry!r} is not a service. Write a port of this machine or a socket's path: db=5432, /tmp/redis.sock."
        )
    return Service(found["name"] or entry, int(found["port"] or 0), found["path"] or "")


@contextmanager
def taken(wanted: list[Service], folder: Path, wait: Callable[[float], None]) -> Iterator[None]:
    """Locks the services, always in the same order so that two runs cannot deadlock."""
    with ExitStack() as stack:
        for address in sorted({service.address for service in wanted}):
            folder.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context(
                (folder / f"{hashlib.sha256(address.encode()).hexdigest()[:16]}.flock").open("w")
            )
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                wait(LOOK_EVERY_S)
        yield
