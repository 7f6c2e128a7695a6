"""Locks on files in the data folder. The kernel releases them when a process dies, so none is ever stale."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from typing import IO

from django.conf import settings

# These file names are shared with older versions, which may still be running during an upgrade.
SERVE = "serve.lock"
SERVERS = "servers.lock"  # Redis and the web server, which may outlast a `serve` that was killed
WORKERS = "workers.lock"  # shared by every worker, work horse and scheduler
MIGRATE = "migrate.lock"  # every command holds it for a moment, as it starts
UPGRADE = "upgrade.lock"  # asks the workers to requeue their runs and exit
MAINTENANCE = "upkeep.lock"  # pruning, packing and whole backups, one at a time
MAINTENANCE_JOB = "maintenance-job.lock"  # keeps a second job from occupying a worker while it waits for the first
SCHEDULER = "steward.lock"
RETRY_S = 0.05


def open_lock(name: str) -> IO[str]:
    return (settings.HOME / "private" / name).open("a")


def take(file: IO[str] | int, timeout_s: float, shared: bool = False) -> bool:
    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    deadline = time.monotonic() + timeout_s
    while True:
        try:
            fcntl.flock(file, kind if timeout_s == inf else kind | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(RETRY_S)
        else:
            return True


@contextmanager
def holding(name: str, timeout_s: float = inf, shared: bool = False) -> Iterator[bool]:
    """Gives False if the lock was not free within the timeout."""
    with open_lock(name) as file:
        yield take(file, timeout_s, shared)
