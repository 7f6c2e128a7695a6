"""The work horse is RQ's name for the process that does one job. This module stops one, and spawns one on macOS."""

import os
import signal
import sys
import threading
import time

from .child import PYTHON

STOP_S = 5


def stop_when_closed(fd: int) -> None:
    """Stops this process when the worker closes its end of the pipe, or dies."""

    def watch() -> None:
        os.read(fd, 1)
        os.kill(os.getpid(), signal.SIGTERM)  # the job handles this, and cleans up
        time.sleep(STOP_S)
        os.killpg(0, signal.SIGKILL)  # the horse leads its own group; the work resumes as after any crash

    threading.Thread(target=watch, daemon=True).start()


def spawn(watched: int, *arguments: str) -> int:
    """RQ's SpawnWorker would put Redis's password in the arguments, where every user can read it."""
    command = [*PYTHON, "agentdesk.ops.spawned", *arguments]
    as_stdin = [(os.POSIX_SPAWN_DUP2, watched, 0)]
    return os.posix_spawn(sys.executable, command, os.environ, file_actions=as_stdin, setpgroup=0)
