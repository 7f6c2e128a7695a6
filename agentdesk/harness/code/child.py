"""Runs parsers and models in child processes, so that the run's process stays small and survives their crashes.

A child reads one question, writes one answer, and may go on filling the cache until it is stopped.
"""

import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from agentdesk.harness.workspace import Store

POLL_S = 0.1
NICENESS = 15
PASSED = ("PATH", "HOME", "PYTHONPATH", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE")


class Question(msgspec.Struct, frozen=True):
    store_folder: str
    project_folder: str
    commit: str
    text: str = ""  # the task, or the query
    size: int = 0  # the size of the answer, in tokens or matches

    @property
    def store(self) -> Store:
        return Store(Path(self.store_folder), self.store_folder)

    @property
    def cache_folder(self) -> Path:
        return Path(self.project_folder) / "code-cache"


class Answer(msgspec.Struct, frozen=True):
    text: str = ""
    problem: str = ""
    partial: bool = False  # some files are not in the cache yet


class Child:
    def __init__(self, module: str, question: Question) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.{module}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={name: os.environ[name] for name in PASSED if name in os.environ},
            start_new_session=True,
        )
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout
        with suppress(BrokenPipeError):  # `answer` reports that the child died
            self.input.write(msgspec.json.encode(question) + b"\n")
            self.input.flush()

    def answer(self, seconds: float, safe_point: Callable[[], None] = lambda: None) -> Answer:
        until, waiting = time.monotonic() + seconds, select.poll()
        waiting.register(self.output, select.POLLIN)
        while not waiting.poll(POLL_S * 1000):
            safe_point()
            if time.monotonic() > until:
                return Answer(problem=f"It gave no answer within {seconds:g} seconds.")
        try:
            return msgspec.json.decode(self.output.readline(), type=Answer)
        except msgspec.DecodeError:
            return Answer(problem="Its process died. The worker's log may say why.")

    def close(self) -> None:
        if self.process.returncode is None:  # not reaped, so the group is still this one
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        with suppress(BrokenPipeError):
            self.input.close()
        self.output.close()


def listen() -> Question:
    """Reads the question in the child. From then on, the child's process group ends when the parent dies."""

    def follow_parent() -> None:
        os.read(0, 1)
        os.killpg(os.getpid(), signal.SIGKILL)

    question = msgspec.json.decode(sys.stdin.buffer.readline(), type=Question)
    threading.Thread(target=follow_parent, daemon=True).start()
    return question


def reply(answer: Answer) -> None:
    """Sends the answer and lowers the child's priority, since nobody waits for what it does next."""
    sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
    sys.stdout.buffer.flush()
    os.nice(NICENESS)
