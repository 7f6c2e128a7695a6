"""The work horse, the process that does one run: how it learns to stop, and how it starts where forking is unsafe."""

import os
import signal
import sys
import threading
import time

from .child import PYTHON

FORKS = sys.platform != "darwin"  # there, system libraries crash in a forked child
PARK_S = 5


def park_when_closed(fd: int) -> None:
    def watch() -> None:
        os.read(fd, 1)
        os.kill(os.getpid(), signal.SIGTERM)  # runs.jobs parks the run
        time.sleep(PARK_S)
        os.killpg(0, signal.SIGKILL)  # the horse leads a group of its own; the run resumes as after any crash

    threading.Thread(target=watch, daemon=True).start()


def spawn(watched: int, worker: str, job: str, execution: str) -> int:
    """RQ's SpawnWorker would put Redis's password in the arguments, where every user can read it."""
    command = [*PYTHON, "agentdesk.ops.spawned", worker, job, execution]
    as_stdin = [(os.POSIX_SPAWN_DUP2, watched, 0)]
    return os.posix_spawn(sys.executable, command, os.environ, file_actions=as_stdin, setpgroup=0)
