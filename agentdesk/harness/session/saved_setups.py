"""Copies of a checkout as setup left it, which spare a commit that differs only in its tests a setup of its own.

A copy is made before any check or agent has run in the checkout, and no sandbox ever gets the copy itself.
"""

import hashlib
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec
import psutil

from agentdesk.harness.sandbox import Sandbox
from agentdesk.harness.sandbox.config import MACOS
from agentdesk.harness.sandbox.folders import remove

from .checking import discard
from .downloads import COPY, ROOM
from .workspace import Workspace

LEAST_COPY_S = 10  # A copy may take this long, or as long as setup did.


class SavedSetups:
    """Holds one copy of the base and one of the latest work, in the run's folder."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.store, self.options = workspace, workspace.store, workspace.options

    def save(self, commit: str, sandbox: Sandbox) -> None:
        """Copies a checkout in which setup has just succeeded and left nothing running."""
        # Setup writes absolute paths into files, and only a mount namespace gives each checkout the same ones.
        # What it does to a service is not in the files at all.
        if MACOS or self.options.sandbox != "on" or self.options.services:
            return
        entry = self._entry(commit)
        discard(entry.parent)
        draft = entry.with_name("draft")
        if self._copy(sandbox.config.workspace, sandbox.config.scratch, draft):
            draft.rename(entry)

    def can_swap(self, commit: str, paths: Sequence[str]) -> bool:
        """Whether there is a copy whose setup left these files as they were, and made no copy or build of them."""
        work, tracked = self._entry(commit).resolve() / "work", self.store.files(commit)
        if not work.exists() or not all(_holds(work / path, self.store.read(commit, path)) for path in paths):
            return False
        stems = {Path(path).stem for path in paths}
        alike = (Path(top, n) for top, _, names in os.walk(work) for n in names if n.rpartition(".")[0] in stems)
        return not stems or all(str(file.relative_to(work)) in tracked for file in alike)

    @contextmanager
    def open(self, name: str, source: str, commit: str) -> Iterator[Sandbox | None]:
        """Opens a copy of `source` with the files of `commit`, once `can_swap` agrees. Yields None if copying fails."""
        entry, folder = self._entry(source), self.workspace.config.folder / f"{name}-copy"
        discard(folder)  # A crash may have left one.
        with ExitStack() as stack:
            stack.callback(discard, folder)
            if not self._copy(entry / "work", entry / "scratch", folder):
                yield None
                return
            entries = dict(self.store.entries(commit))
            for change in self.store.changes(source, commit):
                (file := folder / "work" / change.path).unlink(missing_ok=True)
                if (content := self.store.read(commit, change.path)) is not None:
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_bytes(content)
                    file.chmod(0o755 if entries[change.path].mode == "100755" else 0o644)
            yield stack.enter_context(self.workspace.sandboxes.open(folder / "work", folder / "scratch"))

    def _entry(self, commit: str) -> Path:
        config = self.workspace.config
        key = msgspec.json.encode([commit, self.options.setup, config.path, config.secrets.fingerprint])
        kind = "base" if commit == self.workspace.base else "work"
        return config.folder / "setups" / kind / hashlib.sha256(key).hexdigest()

    def _copy(self, work: Path, scratch: Path, target: Path) -> bool:
        seconds = max(LEAST_COPY_S, self.workspace.progress.setup_seconds)
        with suppress(OSError, subprocess.SubprocessError):
            target.mkdir(parents=True)
            if psutil.disk_usage(str(target)).free >= ROOM:
                for source, name in ((work, "work"), (scratch, "scratch")):
                    subprocess.run([*COPY, source, target / name], capture_output=True, check=True, timeout=seconds)
                return True
        remove(target)
        return False


def _holds(file: Path, content: bytes | None) -> bool:
    """None stands for no file. A path through a link holds nothing, since it could lead to the host's files."""
    if Path(os.path.realpath(file)) != file or any(parent.is_file() for parent in file.parents):
        return False
    return not file.exists() if content is None else file.is_file() and file.read_bytes() == content
