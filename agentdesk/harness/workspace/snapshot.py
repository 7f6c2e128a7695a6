"""Turns the work tree into a git tree, by git in a sandbox that reads the workspace and writes only our own git dir.

The index of the starting commit is only ever refreshed. Each snapshot is staged on a copy of it, so no snapshot
depends on an earlier one, and a crash leaves nothing to repair.
"""

import os
import posixpath
import shutil
import stat
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from agentdesk.harness.workspace.checkout import index_of
from agentdesk.harness.workspace.git import GITLINK, NO_USER_SETTINGS, TIMEOUT, GitError, join, reason, split
from agentdesk.harness.workspace.scrubbing import Scrubber

if TYPE_CHECKING:
    from agentdesk.harness.sandbox import Sandbox

MOUNT = "checkpoints"
ABSENT = "000000"
# A folder with one of these was made by a tool, whatever it is called: a virtual environment, a build cache.
TOOL_MARKS = ("pyvenv.cfg", "CACHEDIR.TAG")
# Names must come back exactly, and a command's output is cleaned and cut, so they travel in files.
THROUGH_FILES = 'cd "$GIT_WORK_TREE" && exec git "$@" <"$GIT_DIR/input" >"$GIT_DIR/output"'


@dataclass(frozen=True)
class Leftovers:
    """What setup and the baseline did to the work tree."""

    untracked: frozenset[str] = frozenset()
    changed: dict[str, str] = field(default_factory=dict)  # path -> git's raw diff record
    in_submodules: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Snapshots:
    sandbox: "Sandbox"
    work: Path
    git_dir: Path
    start: str
    scrubber: Scrubber

    def tree(self, leftovers: Leftovers) -> str:
        self._stage_tracked()
        if leftovers.changed:
            same = {path: record for path, record in self._staged().items() if leftovers.changed.get(path) == record}
            self._put_back(same)
        untracked = self._untracked()
        made_by_tools = self._tool_folders(untracked)
        self._add(path for path in untracked if path not in leftovers.untracked and not path.startswith(made_by_tools))
        if self.scrubber.store.mask.forms or self.scrubber.store.mask.files:
            self._scrub()
        return self._git("write-tree").decode().strip()

    def leftovers(self, submodules: Iterable[str]) -> Leftovers:
        self._stage_tracked()
        edits = frozenset(path for folder in submodules for path in self.edits_in(folder))
        return Leftovers(frozenset(self._untracked()), self._staged(), edits)

    def pack(self, tree: str, known: str) -> Path:
        """A file with the objects that `tree` has and the tree `known` lacks. It is valid until the next call."""
        self._run("pack-objects", "--quiet", "--revs", "--window=0", "--stdout", stdin=f"{tree}\n^{known}\n".encode())
        return self.git_dir / "output"

    def edits_in(self, submodule: str) -> set[str]:
        """Compared with our index of it: the submodule's own .git is the agent's to write, and is never read."""
        if not (self.work / submodule).is_dir() or (self.work / submodule).is_symlink():
            return {submodule}
        listing = ("ls-files", "-z", "--modified", "--others", "--exclude-standard")
        self._run(*listing, index=index_of(self.git_dir, submodule).name, inside=submodule)
        return {posixpath.join(submodule, path) for path in split((self.git_dir / "output").read_bytes())}

    def _scrub(self) -> None:
        """Works on what is staged, which no command of the agent's can change meanwhile."""
        scrubber, staged = self.scrubber, self._staged()
        self._put_back({path: staged.pop(path) for path in scrubber.store.mask.files if path in staged})
        entries = {path: record.split()[1::2] for path, record in staged.items()}
        entries = {path: entry for path, entry in entries.items() if entry[0] not in (ABSENT, GITLINK)}
        scrubbed = self._scrubbed({blob for _, blob in entries.values()} - scrubber.clean)
        lines = []
        for path, (mode, blob) in entries.items():
            if (name := scrubber.name(path)) != path or blob in scrubbed:
                lines += [f"0 {blob}\t{path}", f"{mode} {scrubbed.get(blob, blob)}\t{name}"]
        self._set(lines)

    def _scrubbed(self, blobs: set[str]) -> dict[str, str]:
        """For each blob that holds a secret, one that does not."""
        if not blobs:
            return {}
        self._run("cat-file", "--batch", stdin="".join(f"{blob}\n" for blob in blobs).encode())
        scrubbed, batch = {}, (self.git_dir / "output").replace(self.git_dir / "batch")
        with batch.open("rb") as output:
            batch.unlink()
            for blob in blobs:
                data = output.read(int(output.readline().split()[2]))
                output.read(1)
                if (safe := self.scrubber.content(data)) == data:
                    self.scrubber.clean.add(blob)
                else:
                    self._run("hash-object", "-w", "--stdin", stdin=safe)
                    scrubbed[blob] = (self.git_dir / "output").read_text().strip()
        return scrubbed

    def _put_back(self, records: dict[str, str]) -> None:
        self._set(f"{record[1:7]} {record.split()[2]}\t{path}" for path, record in records.items())

    def _stage_tracked(self) -> None:
        for stale in self.git_dir.glob("*.lock"):
            stale.unlink()
        start = index_of(self.git_dir, "")
        self._run("update-index", "-q", "--ignore-submodules", "--refresh", index=start.name)
        (self.git_dir / "staged").unlink(missing_ok=True)
        os.link(start, self.git_dir / "staged")  # git replaces an index and never writes into it
        changed = self._raw("diff-files")
        # A file that became a nested repo shows as a gitlink. Its files are found among the untracked.
        gone = {path for path, record in changed.items() if record.split()[1] in (ABSENT, GITLINK)}
        self._set(f"0 {self.start}\t{path}" for path in gone)
        self._add(path for path in changed if path not in gone)

    def _staged(self) -> dict[str, str]:
        return self._raw("diff-index", "--cached", self.start)

    def _untracked(self) -> list[str]:
        """Git stops at a nested repo unless the index has a file in it, so each gets a made-up one for a moment."""
        decoys: set[str] = set()
        while True:
            paths = split(self._git("ls-files", "-z", "--others", "--exclude-standard"))
            nested = {f"{path}.agentdesk-decoy" for path in paths if path.endswith("/")} - decoys
            if not nested:
                self._set(f"0 {self.start}\t{decoy}" for decoy in decoys)
                return paths
            self._set(f"100644 {self.start}\t{decoy}" for decoy in nested)
            decoys |= nested

    def _tool_folders(self, untracked: Collection[str]) -> tuple[str, ...]:
        """Only folders with nothing tracked count, so that a stray mark cannot hide work."""
        marked = {folder for folder, name in map(posixpath.split, untracked) if folder and name in TOOL_MARKS}
        return tuple(f"{folder}/" for folder in marked if not self._git("ls-files", "--", f"{folder}/"))

    def _add(self, paths: Iterable[str]) -> None:
        if records := join(path for path in paths if _can_be_read(self.work / path)):
            self._run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=records)

    def _set(self, entries: Iterable[str]) -> None:
        if records := join(entries):
            self._run("update-index", "-z", "--index-info", stdin=records)

    def _raw(self, command: str, *arguments: str) -> dict[str, str]:
        records = split(self._git(command, "-z", "--raw", "--no-renames", "--ignore-submodules=all", *arguments))
        return dict(zip(records[1::2], records[::2], strict=True))

    def _git(self, *arguments: str) -> bytes:
        self._run(*arguments)
        return (self.git_dir / "output").read_bytes()

    def _run(self, *arguments: str, stdin: bytes = b"", index: str = "staged", inside: str = "") -> None:
        (self.git_dir / "input").write_bytes(stdin)
        git_dir = self.sandbox.place(MOUNT)
        env = NO_USER_SETTINGS | {
            "GIT_DIR": str(git_dir),
            "GIT_INDEX_FILE": f"{git_dir}/{index}",
            "GIT_WORK_TREE": f"{self.sandbox.workspace}/{inside}",
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": ".git/objects",
            "GIT_LITERAL_PATHSPECS": "1",
        }
        outcome = self.sandbox.run(["/bin/sh", "-c", THROUGH_FILES, "git", *arguments], timeout=TIMEOUT, env=env)
        if outcome.exit_code != 0:
            raise GitError(reason(outcome.output))


def reset_objects(git_dir: Path) -> None:
    """What matters is in the store. The rest may have been cut short by a power loss."""
    shutil.rmtree(git_dir / "objects", ignore_errors=True)
    (git_dir / "objects").mkdir()


def _can_be_read(path: Path) -> bool:
    """One pipe or unreadable file must not cost the whole checkpoint."""
    try:
        mode = path.lstat().st_mode
    except OSError:
        return False
    return stat.S_ISLNK(mode) or (stat.S_ISREG(mode) and bool(mode & stat.S_IRUSR))
