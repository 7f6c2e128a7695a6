"""File operations. They run inside the sandbox, so a symlink cannot lead where a command could not go."""

import errno
import os
import socket
import stat
from collections.abc import Callable
from contextlib import suppress
from io import BufferedReader

from .wire import Message, Reply, answer

MAX_LINE = 8_000
CHUNK = 1 << 20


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


def write(data: bytes, path: str, overwrite: bool, token: str) -> Reply:
    """Writes atomically. A retry has the same `token`, so it replaces the temporary file of the failed attempt."""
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
    temporary = f"{folder}/.agentdesk-{token}"
    with suppress(FileNotFoundError):
        os.unlink(temporary)
    try:
        with open(temporary, "xb") as file:
            file.write(data)
            if mode is not None:
                os.fchmod(file.fileno(), stat.S_IMODE(mode))
        os.replace(temporary, target)
    finally:
        with suppress(OSError):
            os.unlink(temporary)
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
