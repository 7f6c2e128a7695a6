"""Launches, calls and kills the executor's process, from outside the sandbox."""

import os
import secrets
import selectors
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import psutil

from agentdesk.harness.text import clean

from .executor.process_tree import KILL_SECONDS
from .executor.wire import Reply, receive, send

GRACE_SECONDS = 60  # an executor that is this late with an answer counts as dead
LONGEST_WAIT = 1e8  # sockets take no infinite timeout
CLOCK_TICK = 0.01
MARK = "AGENTDESK_SANDBOX"  # identifies a sandbox's processes where there is no pid namespace


class Process:
    def __init__(self, argv: list[str]) -> None:
        self._control, theirs = socket.socketpair()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `close`)
        self._lost = False  # the control socket stays open for a moment after the sandbox is killed
        self.mark = secrets.token_hex(8)
        self.called = threading.Event()  # set when a command may have started
        launched: Future[tuple[int, float]] = Future()
        self._parent_thread = threading.Thread(target=self._launch_and_wait, args=(argv, theirs, launched), daemon=True)
        self._parent_thread.start()
        self.identity = launched.result()

    def _launch_and_wait(self, argv: list[str], control: socket.socket, launched: Future[tuple[int, float]]) -> None:
        """Launches the sandbox and waits for it. It needs its own thread, since it dies with its parent thread."""
        try:
            with control:
                child = subprocess.Popen(
                    argv,
                    stdin=control.fileno(),
                    stdout=self._errors,
                    stderr=self._errors,
                    env={},
                    start_new_session=True,
                )
            launched.set_result((child.pid, _start_time(child.pid)))
        except Exception as error:
            launched.set_exception(error)
        else:
            child.wait()
            # A bubblewrap that is killed as it starts leaves a child, which either waits for it or goes on without it.
            with suppress(OSError):
                os.killpg(child.pid, signal.SIGKILL)
            with suppress(OSError):
                self._control.shutdown(socket.SHUT_RDWR)

    @property
    def alive(self) -> bool:
        """Whether the control socket is open. The executor never writes to it, so a read can only find its end."""
        try:
            return not self._lost and bool(self._control.recv(1, socket.MSG_DONTWAIT))
        except OSError as error:
            return isinstance(error, BlockingIOError)

    def _open(self, request: dict[str, Any], data: bytes = b"") -> socket.socket:
        ours, theirs = socket.socketpair()
        try:
            ours.settimeout(min(max(request.get("seconds", 0), 0) + GRACE_SECONDS, LONGEST_WAIT))
            with theirs:
                socket.send_fds(self._control, [b"."], [theirs.fileno()])
                self._await_receipt(ours)
            send(ours, request, data)
        except BaseException:
            ours.close()
            raise
        return ours

    def _await_receipt(self, call: socket.socket) -> None:
        """macOS may collect a socket that is closed while it is being passed, so our copy stays open until this."""
        with selectors.DefaultSelector() as selector, suppress(ValueError):  # another thread has closed the control
            selector.register(call, selectors.EVENT_READ)
            selector.register(self._control, selectors.EVENT_READ)
            if any(key.fileobj is call for key, _ in selector.select(GRACE_SECONDS)) and call.recv(1):
                return
        raise ConnectionError("The sandbox did not take this call")

    def call(self, op: str, data: bytes = b"", **arguments: Any) -> Reply:
        """Raises ConnectionError if the executor is gone."""
        try:
            with self._open({"op": op, **arguments}, data) as call:
                if "argv" in arguments:
                    self.called.set()
                return receive(call)
        except OSError as error:
            self._lost = True
            kill_sandbox(*self.identity)
            raise ConnectionError("The sandbox ended during this call") from error

    def listen(self, port: int) -> socket.socket | None:
        """Returns a listener on the sandbox's loopback, or None if the port is not available."""
        with self._open({"op": "listen", "port": port}) as call:
            _, descriptors, _, _ = socket.recv_fds(call, 1, 1)
        if not descriptors:
            return None
        listener = socket.socket(fileno=descriptors[0])
        listener.set_inheritable(False)
        return listener

    def attach(self, **arguments: Any) -> socket.socket:
        """Starts a job, and returns the socket that is its input and output."""
        stdio = self._open({"op": "attach", **arguments})
        try:
            if not stdio.recv(1):
                raise ConnectionError("The sandbox ended during this call")
        except OSError:
            stdio.close()
            raise
        self.called.set()
        stdio.setblocking(False)
        return stdio

    def marked(self) -> list[psutil.Process]:
        """Finds the processes that inherited this sandbox's MARK variable, including orphans."""
        found = []
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if process.create_time() >= self.identity[1] and process.environ().get(MARK) == self.mark:
                    found.append(process)
        return found

    def kill_marked(self) -> None:
        """Kills the marked processes. Without a pid namespace, they can outlive the executor."""
        _kill_all(self.marked)

    def close(self) -> str:
        """Ends everything inside, and returns the last line that the sandbox or the executor printed."""
        if self._errors.closed:
            return ""
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        self._parent_thread.join(KILL_SECONDS)
        if self._parent_thread.is_alive():
            kill_sandbox(*self.identity)
        with self._control, self._errors:
            self._errors.seek(0)
            return clean(self._errors.read()).strip().rpartition("\n")[2]


def _start_time(pid: int) -> float:
    """Returns 0 for a process that has already ended, since macOS reports nothing about it."""
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).create_time()
    return 0


def kill_sandbox(pid: int, started: float) -> None:
    """Kills a sandbox, perhaps another worker's, with all that is in it. A pid that was reused is left alone."""
    with suppress(psutil.Error, ValueError):
        root = psutil.Process(pid)
        if abs(root.create_time() - started) >= CLOCK_TICK / 2:
            return
        root.suspend()  # it is killed last, so that it still adopts orphans and they can be found
        try:
            _kill_all(lambda: root.children(recursive=True))
        finally:
            root.kill()


def _kill_all(find: Callable[[], list[psutil.Process]]) -> None:
    """Kills what `find` returns until nothing is left, since the processes may be forking."""
    deadline = time.monotonic() + KILL_SECONDS
    while [process for process in find() if _kill(process)] and time.monotonic() < deadline:
        time.sleep(0.001)


def _kill(process: psutil.Process) -> bool:
    """Kills a process, and returns whether it was still alive."""
    with suppress(psutil.Error):
        process.kill()
        return process.status() != psutil.STATUS_ZOMBIE
    return False
