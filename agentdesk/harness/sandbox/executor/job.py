"""Starts, kills and reports on one command."""

import os
import resource
import signal
import time
from contextlib import suppress

from .output import Capture
from .process_tree import LINUX, RLIMIT_LOCKS, has_label, kill_trees
from .wire import Reply

IGNORED_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGPIPE, signal.SIGXFSZ)


class Job:
    def __init__(self, capture: Capture, background: bool) -> None:
        self.capture: Capture | None = capture  # None once nobody can ask for more
        self.background = background
        self.label = int.from_bytes(os.urandom(7))
        self.pid, self.pipe, self.printed = 0, -1, 0
        self.began, self.ended = time.monotonic(), 0.0
        self.exit_code: int | None = None
        self.stopped = ""

    def spawn(self, argv: list[str], env: dict[str, str], output: int, stdio: int | None) -> None:
        os.environ["PATH"] = env["PATH"]  # posix_spawnp searches ours, not the child's
        if LINUX:
            with suppress(ValueError, OSError):
                resource.setrlimit(RLIMIT_LOCKS, (self.label, resource.getrlimit(RLIMIT_LOCKS)[1]))
        outputs = [(os.POSIX_SPAWN_DUP2, output, 1), (os.POSIX_SPAWN_DUP2, output, 2)]
        if stdio is not None:
            outputs += [(os.POSIX_SPAWN_DUP2, stdio, 0), (os.POSIX_SPAWN_DUP2, stdio, 1)]
        self.pid = os.posix_spawnp(
            argv[0], argv, env, file_actions=outputs, setsid=True, setsigdef=IGNORED_SIGNALS, setsigmask=()
        )

    def owns(self, pid: int) -> bool:
        return (pid == self.pid and self.exit_code is None) or has_label(self.label, pid)

    def kill(self, reason: str) -> None:
        kill_trees(self.owns)
        if self.exit_code is None:
            self.stopped = self.stopped or reason
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)

    def report(self) -> Reply:
        """Returns the job's state, and what it printed since the last report."""
        assert self.capture
        taken = self.capture
        self.capture = Capture(taken.limit, taken.logs) if self.background else None
        if self.capture and self.exit_code is None:
            self.capture.add(taken.hold_back())
        seconds = (self.ended or time.monotonic()) - self.began
        state = {"exit_code": self.exit_code, "stopped": self.stopped, "seconds": seconds}
        output = {"size": taken.size, "head": taken.kept, "log": taken.log, "logged": taken.logged}
        return state | output, bytes(taken.data)
