"""`serve`: Redis, the web server and the workers, kept running until a signal says otherwise."""

import errno
import fcntl
import http.client
import os
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

import psutil
from django.conf import settings
from django.db import connection

from agentdesk.harness.errors import UserError
from runs.access import address, pairing
from runs.maintenance import full_disk, locks

from . import horse, redis_server
from .child import FIRST_FREE_FD, OUTDATED, PYTHON, Child, Program, say
from .signals import on_stop

LOOK_EVERY_S = 0.5
STARTING_LOOK_S = 0.05
SLOW_START_S = 30
STOP_S = 7  # longer than a work horse gets to park its run


def serve(host: str, port: int, workers: int, notice: str) -> None:
    logs = settings.HOME / "logs"
    logs.mkdir(mode=0o700, exist_ok=True)
    with ExitStack() as stack:
        stack.enter_context(locked(locks.SERVE, 0))
        # Redis and the web server inherit this one, so it outlasts a `serve` that was killed until they have gone.
        inherited = stack.enter_context(locked(locks.SERVERS, STOP_S))
        listener = stack.enter_context(listen(host, port))
        children = [Child(program, logs) for program in programs(host, listener, workers, inherited)]
        signals: list[bool] = []  # not an Event, since a handler may take no lock
        stack.enter_context(on_stop(lambda: signals.append(True)))
        stack.callback(stop, children)
        if start(children, listener, signals):
            print(pairing.announce(host, listener.getsockname()[1]), flush=True)
            connection.close()
            say(f"Ctrl-C stops agentdesk. Its logs are in {logs}.\n{notice}".strip())
        keep_running(children, signals)


def keep_running(children: list[Child], signals: list[bool]) -> None:
    was_full = False
    while not signals:
        if (is_full := full_disk.is_full()) and not was_full:
            say(f"{full_disk.MESSAGE} The data folder is {settings.HOME}.")
        was_full = is_full
        tend(children, LOOK_EVERY_S)


def programs(host: str, listener: socket.socket, workers: int, lock: int) -> Iterator[Program]:
    env = {**os.environ, "AGENTDESK_HOST": host, "AGENTDESK_PORT": str(listener.getsockname()[1])}
    if path := settings.REDIS_SOCKET:
        redis_server.claim_folder(path.parent)
        yield Program("redis", redis_server.command(path), {"LC_ALL": "C"}, [lock])
    else:
        redis_server.require_answer()
    yield Program("web", [*PYTHON, "agentdesk.ops.web", str(listener.fileno())], env, [lock, listener.fileno()])
    worker = [*PYTHON, "agentdesk", "worker"]
    if horse.FORKS:
        yield Program("workers", [*worker, f"--forked={workers}"], env)
    else:
        yield from (Program(f"worker-{number + 1}", worker, env) for number in range(workers))


def start(children: list[Child], listener: socket.socket, signals: list[bool]) -> bool:
    """False if a signal came first."""
    slow_at = time.monotonic() + SLOW_START_S
    while not signals:
        tend(children, STARTING_LOOK_S)
        if is_healthy(listener):
            return True
        if time.monotonic() > slow_at:
            slow_at += SLOW_START_S
            say(f"Not ready yet. See the logs in {children[0].path.parent}, or run `agentdesk doctor`.")
    return False


def tend(children: list[Child], then_rest_s: float) -> None:
    if OUTDATED in [child.tend() for child in children]:  # the web server's code is as old as the workers'
        next(child for child in children if child.program.name == "web").ask_to_stop()
    time.sleep(then_rest_s)


def stop(children: list[Child]) -> None:
    family = psutil.Process().children(recursive=True)
    deadline = time.monotonic() + STOP_S
    for child in reversed(children):
        child.ask_to_stop()
    for child in children:
        child.wait(deadline)
    for process in family:  # a frozen work horse, say. psutil checks that the pid has not been reused.
        with suppress(psutil.Error):
            process.kill()
    if path := settings.REDIS_SOCKET:
        path.unlink(missing_ok=True)
        if not path.is_relative_to(settings.HOME):
            with suppress(OSError):
                path.parent.rmdir()


def is_healthy(listener: socket.socket) -> bool:
    host, port = listener.getsockname()[:2]
    with closing(http.client.HTTPConnection(address.LOOPBACK_FOR.get(host, host), port, timeout=1)) as web:
        try:
            web.request("GET", "/healthz")
            return web.getresponse().status == http.HTTPStatus.OK
        except (OSError, http.client.HTTPException):
            return False


def listen(host: str, port: int) -> socket.socket:
    """The supervisor holds the port, so that requests wait, and are not refused, while the web server restarts."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, port), family=family) as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return socket.socket(fileno=inheritable_copy(listener.fileno()))
    except (OSError, TypeError) as error:  # TypeError is for a name that cannot be encoded
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise UserError(f"Port {port} is already in use. Choose another with --port.") from error
        raise UserError(f"Cannot listen on {host!r}, port {port}: {error}. Check --host and --port.") from error


def inheritable_copy(fd: int) -> int:
    return fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, FIRST_FREE_FD)


@contextmanager
def locked(name: str, patience_s: float) -> Iterator[int]:
    with locks.open_lock(name) as file:
        fd = inheritable_copy(file.fileno())
    try:
        if not locks.take(fd, patience_s):
            raise UserError(f"agentdesk is already serving {settings.HOME}. `agentdesk pair` prints a link to it.")
        yield fd
    finally:
        os.close(fd)
