"""The data folder, and the secrets that are kept in it."""

import hashlib
import os
import secrets
import tempfile
from pathlib import Path

import platformdirs

MAX_SOCKET_PATH = 100  # bytes; the kernel allows 104 on macOS and 108 on Linux


def data_folder() -> Path:
    folder = Path(os.environ.get("AGENTDESK_HOME") or platformdirs.user_data_dir("agentdesk")).expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / "private").mkdir(mode=0o700, exist_ok=True)
        kept_secret(folder / "private" / "secret-key")  # the first write, which fails if the disk is full
    except OSError as error:
        raise SystemExit(f"Cannot use {folder} as the data folder: {error.strerror}. Set AGENTDESK_HOME.") from error
    return folder


def kept_secret(path: Path) -> str:
    """A random value that is made once, even if several processes start together."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            try:
                os.link(draft.name, path)
            except FileExistsError:
                return path.read_text()
    return path.read_text()


def write_private(path: Path, text: str) -> None:
    """Only the user can read it, and no reader sees half of it."""
    path.parent.mkdir(mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)


def read_private(path: Path) -> str:
    try:
        return path.read_text().strip()
    except FileNotFoundError:
        return ""


def redis_socket(home: Path) -> Path:
    """Its folder must be made with mode 700, and be ours, before a server listens there."""
    path = home / "private" / "redis.sock"
    if len(os.fsencode(path)) <= MAX_SOCKET_PATH:
        return path
    # Named after a secret, so that no other user can guess the folder and make it first.
    name = hashlib.sha256(f"{home}{kept_secret(home / 'private' / 'secret-key')}".encode()).hexdigest()[:24]
    return Path("/tmp", f"agentdesk-{name}", "redis.sock")
