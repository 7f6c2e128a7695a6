"""One supervised process: its log, its restarts, and its end."""

import logging
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import IO

FIRST_WAIT_S = 0.25
LONGEST_WAIT_S = 10
STEADY_S = 10  # a process that lasted this long was not failing to start
LOG_BYTES = 5_000_000
OLD_LOGS = 3
LONGEST_LINE = 10_000
ERRORS_EVERY_S = 60  # on the terminal; the log has them all
OUTDATED = 75  # the exit code of a process that an upgrade has left behind
PYTHON = (sys.executable, "-P", "-u", "-m")  # -P, since a `runs` package in the current folder would shadow ours

# Only the supervisor holds the other end of standard input, so the read returns when it is gone, even by kill -9.
# The shell then ends its own process group. This needs no help from the program, and nothing that macOS lacks.
TETHER = 'exec 3<&0 </dev/null; (read -r _ <&3; kill -TERM 0) >/dev/null 2>&1 & exec "$@" 3<&-'
FIRST_FREE_FD = 10  # the tether's shell may use those below


@dataclass(frozen=True)
class Program:
    name: str
    command: Sequence[str]
    env: Mapping[str, str]
    fds: Sequence[int] = ()


def say(text: str) -> None:
    with suppress(OSError):  # the terminal may have been closed
        print(text, file=sys.stderr, flush=True)


def log_to_stderr() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(message)s")


class LogFile(RotatingFileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A line that cannot be written, as on a full disk, is not worth a traceback on the terminal."""


class Child:
    def __init__(self, program: Program, logs: Path) -> None:
        self.program = program
        self.path = logs / f"{program.name}.log"
        self.log = LogFile(self.path, maxBytes=LOG_BYTES, backupCount=OLD_LOGS, encoding="utf-8")
        self.log.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        self.process: subprocess.Popen[bytes] | None = None
        self.last_line = ""
        self.start_at = self.started = self.quiet_until = 0.0
        self.wait_s = FIRST_WAIT_S

    def tend(self) -> int | None:
        """Starts it if it is due. Returns its exit code if it has just died."""
        if self.process is None:
            if time.monotonic() >= self.start_at:
                self.start()
        elif (code := self.process.poll()) is not None:
            self.release()
            self.retry(f"was ended by signal {-code}" if code < 0 else f"exited with {code}: {self.last_line[:300]}")
            return code
        return None

    def start(self) -> None:
        self.started, self.last_line = time.monotonic(), ""
        try:
            self.process = subprocess.Popen(
                ["/bin/sh", "-c", TETHER, "agentdesk", *self.program.command],
                env=self.program.env,
                pass_fds=self.program.fds,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            self.retry(f"could not start: {error.strerror}")
            return
        self.copier = threading.Thread(target=self.copy, args=(self.process.stdout,), daemon=True)
        self.copier.start()

    def retry(self, what: str) -> None:
        if time.monotonic() - self.started > STEADY_S:
            self.wait_s = FIRST_WAIT_S
        say(f"{self.program.name} {what} (log: {self.path}). Starting it again in {self.wait_s:g} s.")
        self.start_at = time.monotonic() + self.wait_s
        self.wait_s = min(2 * self.wait_s, LONGEST_WAIT_S)

    def copy(self, output: IO[bytes]) -> None:
        with output:
            while data := output.readline(LONGEST_LINE):
                line = data.decode(errors="replace").rstrip()
                self.last_line = line or self.last_line
                self.log.handle(logging.makeLogRecord({"msg": line}))
                if line.startswith(("ERROR", "Traceback")) and time.monotonic() >= self.quiet_until:
                    self.quiet_until = time.monotonic() + ERRORS_EVERY_S
                    say(f"{self.program.name} logged an error. See {self.path}")

    def ask_to_stop(self) -> None:
        if self.process:
            self.process.terminate()

    def wait(self, deadline: float) -> None:
        """Kills it if it is still there at the deadline."""
        if self.process:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(max(0, deadline - time.monotonic()))
            self.process.kill()
            self.process.wait()
            self.release()

    def release(self) -> None:
        assert self.process and self.process.stdin
        self.process.stdin.close()  # the tether clears the rest of its group
        self.process = None
        self.copier.join(FIRST_WAIT_S)  # for its last words; a work horse may keep the pipe open for longer
