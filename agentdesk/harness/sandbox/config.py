"""The configuration of a sandbox, and the paths at which its folders appear inside."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

MACOS = sys.platform == "darwin"


@dataclass(frozen=True)
class Mount:
    path: Path
    writable: bool = False


@dataclass(frozen=True)
class Limits:
    """Resource limits. None stands for this machine's default."""

    memory_mb: int | None = None
    processes: int | None = None
    disk_mb: int | None = None


@dataclass(frozen=True)
class SandboxConfig:
    workspace: Path  # writable, except its .git
    scratch: Path  # holds the private home and temp folder, which outlive the sandbox
    path: str  # the project's recorded PATH
    hidden: tuple[Path, ...] = ()  # invisible even under a system folder or a folder on PATH
    mounts: Mapping[str, Mount] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    read_only: bool = False
    sandboxed: bool = True
    sockets: tuple[Path, ...] = ()  # of the host, each shown at its own path
    limits: Limits = field(default_factory=Limits)
    subfolder: str = ""  # of the workspace; commands and relative paths start there


@dataclass(frozen=True)
class Place:
    """A folder with its path on the host and its path in the sandbox."""

    outside: Path
    inside: str
    writable: bool


@dataclass(frozen=True)
class Layout:
    workspace: Place
    home: Place
    tmp: Place
    mounts: Mapping[str, Place]
    subfolder: str = ""

    @property
    def cwd(self) -> str:
        return f"{self.workspace.inside}/{self.subfolder}".rstrip("/")

    @property
    def places(self) -> list[Place]:
        return [self.workspace, self.home, self.tmp, *self.mounts.values()]


def lay_out(config: SandboxConfig) -> Layout:
    def place(path: Path, inside: str, writable: bool = True) -> Place:
        outside = path.resolve()
        # Only a mount namespace can show a folder under another name.
        return Place(outside, inside if config.sandboxed and not MACOS else str(outside), writable)

    return Layout(
        workspace=place(config.workspace, "/workspace", not config.read_only),
        home=place(config.scratch / "home", "/home/agent"),
        tmp=place(config.scratch / "tmp", "/tmp"),
        mounts={name: place(mount.path, f"/mnt/{name}", mount.writable) for name, mount in config.mounts.items()},
        subfolder=config.subfolder,
    )
