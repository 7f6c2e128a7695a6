"""The program inside the sandbox. It runs every command and every file operation.

It is one file that needs only the standard library, since nothing else of agentdesk is visible in there.

Its standard input is a socket to the owner, and it ends, with all that it started, when that closes. For each call the
owner passes a fresh socket over it, which carries one message each way. So calls overlap without any bookkeeping.
"""

# pathlib would add its import time to every launch.
# ruff: noqa: PTH103, PTH105, PTH108, PTH112, PTH116, PTH118, PTH120, PTH123, PTH208

import codecs
import ctypes
import errno
import json
import os
import resource
import selectors
import signal
import socket
import stat
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import BufferedReader
from typing import Any

MAX_OUTPUT = 1_000_000_000  # a command that prints more is killed
MAX_LOG = 16_000_000
MAX_LOGS = 128_000_000
MAX_LINE = 8_000
MIN_KEPT = 128_000  # bytes of each end of the output; generous, since cleaning can shrink them a lot
CHUNK = 1 << 20  # no pipe holds more, so one read empties it
KILL_SECONDS = 2
LONGEST_SLEEP = 3600
NICENESS = 5

LINUX = sys.platform == "linux"
PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER = 4, 36
# Linux no longer enforces this limit, but still hands it down through fork, setsid and exec. That makes it a label by
# which a command's daemons are found after they have left its session and lost their parent.
RLIMIT_LOCKS = 10
IGNORED_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGPIPE, signal.SIGXFSZ)

Message = dict[str, Any]
Reply = tuple[Message, bytes]


def send(call: socket.socket, message: Message, data: bytes = b"") -> None:
    call.sendall(json.dumps({**message, "bytes": len(data)}).encode() + b"\n" + data)


def receive(call: socket.socket) -> Reply:
    with call.makefile("rb") as stream:
        if (line := stream.readline()).endswith(b"\n"):
            message = json.loads(line)
            size = message.pop("bytes")
            if len(data := stream.read(size)) == size:
                return message, data
    raise ConnectionResetError(errno.ECONNRESET, "The other end went away")


def answer(call: socket.socket, message: Message, data: bytes = b"") -> None:
    with call, suppress(OSError):
        send(call, message, data)


# Files


def failure(code: int) -> OSError:
    return OSError(code, os.strerror(code))


def require_regular(mode: int) -> None:
    if not stat.S_ISREG(mode):
        raise failure(errno.EISDIR) if stat.S_ISDIR(mode) else OSError(errno.EINVAL, "Not a regular file")


def open_regular(path: str) -> BufferedReader:
    require_regular(os.stat(path).st_mode)
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))


def read(_: bytes, path: str, limit: int) -> Reply:
    with open_regular(path) as file:
        # Files in /proc claim to be empty, so the size alone does not settle it.
        if os.fstat(file.fileno()).st_size > limit or len(data := file.read(limit + 1)) > limit:
            raise failure(errno.EFBIG)
    return {}, data


def lines(_: bytes, path: str, first: int, count: int) -> Reply:
    window: list[bytes] = []
    ended, unfinished = 0, False
    with open_regular(path) as file:
        while chunk := file.read(CHUNK):
            breaks = chunk.count(b"\n")
            if ended + breaks + 1 >= first and ended + 1 < first + count:
                for index, piece in enumerate(chunk.split(b"\n"), ended + 1 - first):
                    if 0 <= index < len(window):
                        window[index] = (window[index] + piece)[:MAX_LINE]
                    elif 0 <= index < count:
                        window.append(piece[:MAX_LINE])
            ended, unfinished = ended + breaks, not chunk.endswith(b"\n")
    total = ended + unfinished
    return {"total": total}, b"".join(line + b"\n" for line in window[: max(total - first + 1, 0)])


def write(data: bytes, path: str, overwrite: bool) -> Reply:
    if path.endswith("/"):
        raise failure(errno.EISDIR)
    target, mode = os.path.realpath(path), None
    with suppress(FileNotFoundError):
        mode = os.stat(target).st_mode
        require_regular(mode)
        if not overwrite:
            raise failure(errno.EEXIST)
    folder = os.path.dirname(target)
    os.makedirs(folder, exist_ok=True)
    draft = f"{folder}/.agentdesk-{os.urandom(6).hex()}"
    try:
        with open(draft, "xb") as file:
            file.write(data)
            if mode is not None:
                os.fchmod(file.fileno(), stat.S_IMODE(mode))
        os.replace(draft, target)
    finally:
        with suppress(OSError):
            os.unlink(draft)
    return {}, b""


def listdir(_: bytes, path: str) -> Reply:
    names = os.listdir(path or ".")
    return {"names": sorted(name + "/" * os.path.isdir(os.path.join(path, name)) for name in names)}, b""


FILE_OPERATIONS: dict[str, Callable[..., Reply]] = {"read": read, "lines": lines, "write": write, "listdir": listdir}


def serve_file(call: socket.socket, operation: str, request: Message, data: bytes) -> None:
    try:
        answer(call, *FILE_OPERATIONS[operation](data, **request))
    except OSError as error:
        answer(call, {"errno": error.errno, "reason": error.strerror})
    except ValueError as error:
        answer(call, {"errno": errno.EINVAL, "reason": str(error)})


# Processes


def family() -> Callable[[int], list[int]]:
    """Gives a function from a process to its living children."""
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
    """Which command a process belongs to. macOS has only the session to go by."""
    if sys.platform == "linux":
        return resource.prlimit(pid, RLIMIT_LOCKS)[0]
    return os.getsid(pid)


def has_label(label: int, pid: int) -> bool:
    with suppress(OSError):
        return label_of(pid) == label
    return False


def kill_trees(chosen: Callable[[int], bool]) -> None:
    """Kills the chosen among our children, orphans included, and all below them. Repeats, since they may be forking."""
    deadline = time.monotonic() + KILL_SECONDS
    while time.monotonic() < deadline:
        children = family()
        doomed = list(filter(chosen, children(os.getpid())))
        for pid in doomed:
            doomed += children(pid)
        for pid in doomed:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        if not doomed or not LINUX:  # macOS lists the dead too
            return


# Output


class Logs:
    """The files that hold long output. The oldest make way for the newest."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.sizes: dict[str, int] = {}
        with suppress(OSError):
            for entry in sorted(os.scandir(folder), key=lambda entry: entry.stat().st_mtime):
                self.sizes[entry.path] = entry.stat().st_size

    def create(self) -> str:
        path = f"{self.folder}/{os.urandom(4).hex()}.log"
        os.makedirs(self.folder, exist_ok=True)
        open(path, "xb").close()
        return path

    def append(self, path: str, data: bytes) -> None:
        with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NONBLOCK | os.O_NOFOLLOW), "wb") as file:
            file.write(data)
        self.sizes[path] = self.sizes.pop(path, 0) + len(data)
        while sum(self.sizes.values()) > MAX_LOGS:
            del self.sizes[oldest := next(iter(self.sizes))]
            with suppress(OSError):
                os.unlink(oldest)


class Capture:
    """Both ends of some output, in memory. Once it is too long to show whole, it also goes to a log."""

    def __init__(self, limit: int, logs: Logs) -> None:
        self.limit, self.logs = limit, logs
        self.kept = max(4 * limit, MIN_KEPT)
        self.data = bytearray()
        self.size = self.logged = 0
        self.log, self.log_failed = "", False

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self.data += chunk
        if self.size > self.limit and self.logged < MAX_LOG and not self.log_failed:
            unlogged = (chunk if self.log else bytes(self.data))[: MAX_LOG - self.logged]
            try:
                self.log = self.log or self.logs.create()
                self.logs.append(self.log, unlogged)
                self.logged += len(unlogged)
            except OSError:
                self.log, self.log_failed = "", True
        del self.data[self.kept : -self.kept]

    def hold_back(self) -> bytes:
        """Takes a half-written last character off the end."""
        end = bytes(self.data[-3:])
        half = end[codecs.utf_8_decode(end, "ignore", False)[1] :]
        del self.data[len(self.data) - len(half) :]
        self.size -= len(half)
        return half


class Job:
    def __init__(self, capture: Capture, background: bool) -> None:
        self.capture: Capture | None = capture  # None once nobody can ask for more
        self.background = background
        self.label = int.from_bytes(os.urandom(7))
        self.pid, self.pipe, self.printed = 0, -1, 0
        self.began, self.ended = time.monotonic(), 0.0
        self.exit_code: int | None = None
        self.stopped = ""

    def spawn(self, argv: list[str], env: dict[str, str], output: int, talk: int | None) -> None:
        os.environ["PATH"] = env["PATH"]  # posix_spawnp searches ours, not the child's
        if LINUX:
            with suppress(ValueError):
                resource.setrlimit(RLIMIT_LOCKS, (self.label, resource.getrlimit(RLIMIT_LOCKS)[1]))
        outputs = [(os.POSIX_SPAWN_DUP2, output, 1), (os.POSIX_SPAWN_DUP2, output, 2)]
        if talk is not None:
            outputs += [(os.POSIX_SPAWN_DUP2, talk, 0), (os.POSIX_SPAWN_DUP2, talk, 1)]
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
        """How it stands, and what it printed since the last report."""
        assert self.capture
        taken = self.capture
        self.capture = Capture(taken.limit, taken.logs) if self.background else None
        if self.capture and self.exit_code is None:
            self.capture.add(taken.hold_back())
        seconds = (self.ended or time.monotonic()) - self.began
        state = {"exit_code": self.exit_code, "stopped": self.stopped, "seconds": seconds}
        output = {"size": taken.size, "head": taken.kept, "log": taken.log, "logged": taken.logged}
        return state | output, bytes(taken.data)


class Executor:
    """One loop that sleeps until a call, some output, an exit or a deadline."""

    def __init__(self, control: socket.socket) -> None:
        self.control = control
        self.env: dict[str, str] = {}
        self.workspace = ""
        self.running: dict[int, Job] = {}  # by pid
        self.background: dict[int, Job] = {}  # by number
        self.waiting: dict[socket.socket, tuple[Job, float]] = {}  # each with its deadline
        self.selector = selectors.DefaultSelector()
        self.selector.register(control, selectors.EVENT_READ, self.accept)
        exits, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self.selector.register(exits, selectors.EVENT_READ, partial(self.reap, exits))

    def serve(self) -> None:
        while True:
            now = time.monotonic()
            sleep = min([LONGEST_SLEEP, *(deadline - now for _, deadline in self.waiting.values())])
            for key, _ in self.selector.select(sleep):
                key.data()
            for call, (job, deadline) in list(self.waiting.items()):
                due = time.monotonic() >= deadline
                if job.exit_code is not None or (due and job.background):
                    del self.waiting[call]
                    self.drain(job)
                    answer(call, *job.report())
                elif due:
                    job.kill("timeout")
                    self.waiting[call] = job, time.monotonic() + KILL_SECONDS

    def accept(self) -> None:
        _, descriptors, _, _ = socket.recv_fds(self.control, 1, 1)
        if not descriptors:
            raise SystemExit
        call = socket.socket(fileno=descriptors[0])
        call.set_inheritable(False)
        try:
            request, data = receive(call)
        except OSError:
            call.close()
            return
        operation = request.pop("op")
        if operation in FILE_OPERATIONS:  # a huge file must not hold up a timeout
            threading.Thread(target=serve_file, args=(call, operation, request, data), daemon=True).start()
        else:
            getattr(self, f"on_{operation}")(call, **request)

    def reap(self, exits: int) -> None:
        os.read(exits, CHUNK)
        with suppress(ChildProcessError):
            while (found := os.waitpid(-1, os.WNOHANG))[0]:
                if job := self.running.pop(found[0], None):
                    code = os.waitstatus_to_exitcode(found[1])
                    job.exit_code, job.ended = code if code >= 0 else 128 - code, time.monotonic()
                    if job.exit_code == 128 + signal.SIGXFSZ:
                        job.stopped = job.stopped or "disk"

    def drain(self, job: Job) -> None:
        """Goes on after the command ends: a server that it left would die of a closed pipe, or block on a full one."""
        if job.pipe < 0:
            return
        try:
            chunk = os.read(job.pipe, CHUNK)
        except BlockingIOError:
            return
        job.printed += len(chunk)
        if job.capture:
            job.capture.add(chunk)
        if job.printed > MAX_OUTPUT:
            job.kill("output")
        if not chunk or job.printed > MAX_OUTPUT:
            self.selector.unregister(job.pipe)
            os.close(job.pipe)
            job.pipe = -1

    def launch(
        self,
        argv: list[str],
        env: dict[str, str],
        limit: int,
        background: bool,
        talk: int | None = None,
        shortcut: list[str] | None = None,
    ) -> Job:
        capture = Capture(limit, self.logs)
        job, output = Job(capture, background), -1
        try:
            job.pipe, output = os.pipe()
            os.set_blocking(job.pipe, False)
            self.selector.register(job.pipe, selectors.EVENT_READ, partial(self.drain, job))
            os.chdir(self.workspace)
            if shortcut:
                with suppress(OSError):
                    job.spawn(shortcut, self.env | {"PWD": self.workspace} | env, output, talk)
            if not job.pid:
                job.spawn(argv, self.env | env, output, talk)
            self.running[job.pid] = job
        except (OSError, ValueError) as error:
            capture.add(f"The command could not start: {error}\n".encode(errors="replace"))
            job.exit_code, job.ended = 127 if isinstance(error, FileNotFoundError) else 126, time.monotonic()
        if output >= 0:
            os.close(output)
        return job

    def on_begin(
        self, call: socket.socket, workspace: str, env: dict[str, str], logs: str, limits: list[list[int]]
    ) -> None:
        os.nice(NICENESS)
        for kind, most in limits:
            with suppress(ValueError):  # the user's own limit is lower
                resource.setrlimit(kind, (most, most))
        self.workspace, self.env, self.logs = workspace, env, Logs(logs)
        os.chdir(workspace)
        answer(call, {})

    def on_listen(self, call: socket.socket, port: int) -> None:
        """Opens a port on the sandbox's loopback and gives it to the owner, who then accepts from outside."""
        with call, suppress(OSError), socket.create_server(("127.0.0.1", port), backlog=1024) as listener:
            socket.send_fds(call, [b"."], [listener.fileno()])

    def on_run(self, call: socket.socket, seconds: float, **command: Any) -> None:
        self.waiting[call] = self.launch(**command, background=False), time.monotonic() + seconds

    def on_start(self, call: socket.socket, job: int, argv: list[str], limit: int) -> None:
        self.background[job] = self.launch(argv, {}, limit, background=True)
        answer(call, {})

    def on_attach(self, call: socket.socket, job: int, argv: list[str], limit: int) -> None:
        """After one byte that says so, the call's own socket is the job's input and output."""
        with call, suppress(OSError):
            call.sendall(b".")
            self.background[job] = self.launch(argv, {}, limit, background=True, talk=call.fileno())

    def on_poll(self, call: socket.socket, job: int, seconds: float) -> None:
        self.waiting[call] = self.background[job], time.monotonic() + seconds

    def on_stop(self, call: socket.socket, job: int, seconds: float) -> None:
        self.background[job].kill("stop")
        self.on_poll(call, job, seconds)

    def on_kill(self, call: socket.socket, label: int, reason: str) -> None:
        for job in self.running.values():
            if label in (job.label, job.pid):
                job.kill(reason)
        kill_trees(partial(has_label, label))  # what a command left behind
        answer(call, {})

    def on_interrupt(self, call: socket.socket) -> None:
        for waiter, (job, _) in self.waiting.items():
            if job.background:
                self.waiting[waiter] = job, 0
            elif job.exit_code is None:
                job.kill("interrupt")
        answer(call, {})


def main() -> None:
    control = socket.socket(fileno=os.dup(0))
    null = os.open(os.devnull, os.O_RDONLY)
    os.dup2(null, 0)
    for number in IGNORED_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    if LINUX:
        libc = ctypes.CDLL(None)
        libc.prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)  # commands share our user, but not our memory or descriptors
        libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # without a jail we are not pid 1, yet orphans must come to us
    executor = Executor(control)
    try:
        executor.serve()
    finally:
        if os.getpid() != 1:  # the kernel does this for pid 1
            for job in executor.running.values():
                job.kill("sandbox")
            kill_trees(lambda _: True)


if __name__ == "__main__":
    main()
