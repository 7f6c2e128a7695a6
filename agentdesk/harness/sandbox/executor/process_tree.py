"""Finds and kills all the processes that a command started."""

import ctypes
import os
import resource
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress

KILL_SECONDS = 2
LINUX = sys.platform == "linux"
# Linux no longer enforces this limit, but still hands it down through fork, setsid and exec. That makes it a label by
# which a command's daemons are found after they have left its session and lost their parent.
RLIMIT_LOCKS = 10


def child_lister() -> Callable[[int], list[int]]:
    """Returns a function that lists the living children of a process."""
    if not LINUX:

        def ask(pid: int) -> list[int]:
            found = (ctypes.c_int * 4096)()
            ctypes.CDLL(None).proc_listchildpids(pid, found, ctypes.sizeof(found))
            return [child for child in found if child > 0]

        return ask
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as file:
            state, parent = file.read().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                children.setdefault(int(parent), []).append(int(name))
    return lambda pid: children.get(pid, [])


def label_of(pid: int) -> int:
    """Identifies the command that a process belongs to. On macOS, the session id is the only clue."""
    if sys.platform == "linux":
        return resource.prlimit(pid, RLIMIT_LOCKS)[0]
    return os.getsid(pid)


def has_label(label: int, pid: int) -> bool:
    with suppress(OSError):
        return label_of(pid) == label
    return False


def kill_trees(chosen: Callable[[int], bool]) -> None:
    """Kills the chosen children, including adopted orphans, and their descendants. Repeats, since they may fork."""
    deadline = time.monotonic() + KILL_SECONDS
    while time.monotonic() < deadline:
        children = child_lister()
        targets = list(filter(chosen, children(os.getpid())))
        for pid in targets:
            targets += children(pid)
        for pid in targets:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        if not targets or not LINUX:  # macOS lists the dead too
            return
