"""The services of this machine that a project lets in: `5432`, `db=localhost:5432`, `/run/postgresql/.s.PGSQL.5432`."""

import re
from dataclasses import dataclass

from .errors import Problem

ENTRY = re.compile(
    r"(?:(?P<name>[\w-]+)\s*[=:]\s*)??(?:(?:localhost:|127\.0\.0\.1:|:)?(?P<port>\d{1,5})|(?:unix:)?(?P<path>/.+))"
)


@dataclass(frozen=True)
class Service:
    """It appears inside at the address that it has outside."""

    name: str
    port: int = 0
    path: str = ""

    @property
    def address(self) -> str:
        return self.path or f"localhost:{self.port}"


def parse(entries: tuple[str, ...]) -> list[Service]:
    return [one(entry.strip()) for entry in entries]


def one(entry: str) -> Service:
    found = ENTRY.fullmatch(entry)
    if not found or (found["port"] and not 0 < int(found["port"]) < 2**16):
        raise Problem(
            f"{entry!r} is not a service. Write a port of this machine or a socket's path: db=5432, /tmp/redis.sock."
        )
    return Service(found["name"] or entry, int(found["port"] or 0), found["path"] or "")
