"""What package managers fetched, kept between runs.

Only the user's own setup on a trusted base fills it, before any agent has run. Every sandbox gets a copy of its own.
"""

import hashlib
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import msgspec
import psutil

from agentdesk.harness.sandbox.folders import remove, size

from .workspace import Workspace

CACHES = (
    ".cache/pip",
    ".cache/uv",
    ".cache/pypoetry/artifacts",
    ".npm/_cacache",
    ".cache/pnpm",
    ".local/share/pnpm/store",
    ".cache/yarn",
    ".yarn/berry/cache",
    ".cache/node/corepack",
    ".cargo/registry/index",
    ".cargo/registry/cache",
    "go/pkg/mod/cache/download",
)
MAX_BYTES = 2 << 30
ROOM = 4 << 30  # with less free disk than this, no copy is made
KEPT = 2  # for each project
COPY = ["cp", "-RPp", "-c" if sys.platform == "darwin" else "--reflink=auto"]


def lend(workspace: Workspace, scratch: Path | None = None) -> None:
    """Fills the home of a sandbox that has never started, from this base's downloads or else the newest."""
    if kept := next((path for path in (_entry(workspace), *_newest_first(workspace)) if path.exists()), None):
        _fill(workspace, kept, scratch or workspace.scratch)


def lend_while_learning(workspace: Workspace, scratch: Path) -> set[str] | None:
    """A warm cache hides hosts, so only that of the very same setup will do. Gives its hosts, if it is lent."""
    with suppress(OSError):
        hosts = set((_entry(workspace) / "hosts").read_text().split())
        if hosts <= set(workspace.config.hosts) and _fill(workspace, _entry(workspace), scratch):
            return hosts
    return None


def keep(workspace: Workspace, scratch: Path, hosts: set[str]) -> None:
    """A failure only costs the next run its downloads."""
    home, entry = scratch.resolve() / "home", _entry(workspace)
    caches = _caches(home)
    if not caches or entry.exists() or size(*caches) > MAX_BYTES:
        return
    draft = _draft(entry)
    with suppress(OSError):
        if _copy(workspace, home, draft):
            (draft / "hosts").write_text("\n".join(sorted(hosts)))
            draft.rename(entry)
    remove(draft)
    for old in _newest_first(workspace)[KEPT:]:
        with suppress(OSError):
            discard(old)


def discard(entry: Path) -> None:
    """It goes in one step, so that a copy under way fails instead of ending short."""
    remove(entry.rename(_draft(entry)))


def _draft(entry: Path) -> Path:
    return entry.with_name(f".{uuid4().hex}")


def _entry(workspace: Workspace) -> Path:
    key = [workspace.base, workspace.config.spec.options.setup, workspace.config.path, workspace.config.spec.options.env]
    return workspace.config.project_folder / "downloads" / hashlib.sha256(msgspec.json.encode(key)).hexdigest()


def _newest_first(workspace: Workspace) -> list[Path]:
    with suppress(OSError):
        return sorted(_entry(workspace).parent.glob("[!.]*"), key=lambda path: -path.stat().st_mtime)
    return []


def _caches(home: Path) -> list[Path]:
    """Never through a symlink, which out here would lead to the host's files."""
    return [path for name in CACHES if Path(os.path.realpath(path := home / name)) == path and path.is_dir()]


def _fill(workspace: Workspace, entry: Path, scratch: Path) -> bool:
    with suppress(OSError):
        if workspace.config.spec.options.setup and _copy(workspace, entry.resolve(), scratch / "home"):
            os.utime(entry)  # also fails if it was discarded meanwhile
            return True
    remove(scratch / "home")
    return False


def _copy(workspace: Workspace, source: Path, target: Path) -> bool:
    if workspace.config.spec.options.sandbox != "on" or psutil.disk_usage(str(source)).free < ROOM:
        return False
    for cache in _caches(source):
        copy = target / cache.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if subprocess.run([*COPY, cache, copy], capture_output=True, check=False).returncode:
            return False
    return True
