"""What agentdesk does while the data folder's disk is full.

Any write may fail then, in any program and with any message. So the free space decides, and never the error.
"""

import logging
import os
from contextlib import suppress
from typing import Any

from django.conf import settings

from . import capacity

FULL_BELOW = 50_000_000  # bytes free
RESERVE = 4_000_000  # bytes that are set aside, so that the database can still record why runs wait
MESSAGE = f"The disk is full. Runs go on by themselves once {capacity.LEAST_DISK / 1e6:.0f} MB are free."


class DiskFull(BaseException):
    """Stops a run as a crash would. It is no Exception, so that nothing records it as a failure of the run."""


def is_full() -> bool:
    return capacity.free_disk() < FULL_BELOW


def advice() -> str:
    """The message for a command or a form that failed because the disk is full."""
    return f"The disk that holds {settings.HOME} is full. Free some space, and try again."


def manage_reserve() -> None:
    """Frees the reserved space when the disk is full, and sets it aside again once there is room."""
    file = settings.HOME / "reserve"
    with suppress(OSError):
        if is_full():
            file.unlink()
        elif capacity.free_disk() > capacity.LEAST_DISK and not file.exists():
            file.write_bytes(os.urandom(RESERVE))  # zeros would take no space on a disk that compresses


def shorten_tracebacks() -> None:
    """While the disk is full, this process logs each exception as one line that names that cause."""
    make = logging.getLogRecordFactory()

    def shortened(*arguments: Any, **more: Any) -> logging.LogRecord:
        record = make(*arguments, **more)
        if record.exc_info and is_full():
            record.msg, record.args, record.exc_info = f"{MESSAGE} ({record.exc_info[1]!r})", (), None
        return record

    logging.setLogRecordFactory(shortened)
