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

from .config import RunConfig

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


class Downloads:
    """The project's cache of downloads, for a run on one base. A `scratch` folder holds a sandbox's home."""

    def __init__(self, config: RunConfig, base: str) -> None:
        self.options, self.known_hosts = config.spec.options, set(config.hosts)
        key = msgspec.json.encode([base, self.options.setup, config.path, self.options.env])
        self.entry = config.project_folder / "downloads" / hashlib.sha256(key).hexdigest()

    def lend(self, scratch: Path) -> None:
        """Fills the home of a sandbox that has never started, from this base's downloads or else the newest."""
        if kept := next((path for path in (self.entry, *self._newest_first()) if path.exists()), None):
            self._fill(kept, scratch)

    def lend_while_learning(self, scratch: Path) -> set[str] | None:
        """Lends only the downloads of this very setup, since a warm cache hides hosts. Returns their hosts if so."""
        with suppress(OSError):
            hosts = set((self.entry / "hosts").read_text().split())
            if hosts <= self.known_hosts and self._fill(self.entry, scratch):
                return hosts
        return None

    def keep(self, scratch: Path, hosts: set[str]) -> None:
        """Saves what setup fetched from these hosts. A failure only costs the next run its downloads."""
        home = scratch.resolve() / "home"
        caches = _caches(home)
        if not caches or self.entry.exists() or size(*caches) > MAX_BYTES:
            return
        draft = _draft(self.entry)
        with suppress(OSError):
            if self._copy(home, draft):
                (draft / "hosts").write_text("\n".join(sorted(hosts)))
                draft.rename(self.entry)
        remove(draft)
        for old in self._newest_first()[KEPT:]:
            with suppress(OSError):
                discard(old)

    def _newest_first(self) -> list[Path]:
        with suppress(OSError):
            return sorted(self.entry.parent.glob("[!.]*"), key=lambda path: -path.stat().st_mtime)
        return []

    def _fill(self, entry: Path, scratch: Path) -> bool:
        with suppress(OSError):
            if self.options.setup and self._copy(entry.resolve(), scratch / "home"):
                os.utime(entry)  # also fails if it was discarded meanwhile
                return True
        remove(scratch / "home")
        return False

    def _copy(self, source: Path, target: Path) -> bool:
        if self.options.sandbox != "on" or psutil.disk_usage(str(source)).free < ROOM:
            return False
        for cache in _caches(source):
            copy = target / cache.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if subprocess.run([*COPY, cache, copy], capture_output=True, check=False).returncode:
                return False
        return True


def discard(entry: Path) -> None:
    """Renames the entry first, so that a copy that is under way fails instead of ending short."""
    remove(entry.rename(_draft(entry)))


def _draft(entry: Path) -> Path:
    return entry.with_name(f".{uuid4().hex}")


def _caches(home: Path) -> list[Path]:
    """The cache folders in a home, but none behind a symlink, which could lead to the host's files."""
    return [path for name in CACHES if Path(os.path.realpath(path := home / name)) == path and path.is_dir()]
