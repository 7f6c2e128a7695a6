"""A run's private clone. Once it is made, git on the host never looks at it again."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

from agentdesk.harness.errors import Problem
from agentdesk.harness.workspace.checkout import check_out
from agentdesk.harness.workspace.git import Git, GitError, locked, readable
from agentdesk.harness.workspace.scrubbing import Scrubber
from agentdesk.harness.workspace.snapshot import MOUNT, Leftovers, Snapshots, reset_objects
from agentdesk.harness.workspace.store import Store, object_format

ATTEMPTS = 3


class Clone:
    """HEAD and the index are at `base`, and the files start as those of `commit`, which is not trusted.

    In `folder` it owns `work`, and `git` for all that the agent must not reach.
    """

    def __init__(
        self,
        store: Store,
        folder: Path,
        base: str,
        *,
        commit: str = "",
        path: str,
        hidden: tuple[Path, ...] = (),
        jailed: bool = True,
    ) -> None:
        self.store, self.folder, self.base = store, folder.absolute(), base
        self.work = self.folder / "work"
        self.fresh = False
        self._start = commit or base
        self._path, self._hidden, self._jailed = path, hidden, jailed
        self._own = self.folder / "git"
        self._git_dir = self._own / "repo"
        self._stack = ExitStack()
        self._snapshots: Snapshots | None = None
        self._stored_tree = ""

    def __enter__(self) -> Self:
        with self._locked():
            self.fresh = not (self._recall("made") and (self.work / ".git").is_dir())
            if self.fresh:
                self._make()
        self._made = self._recall("made")
        return self

    def __exit__(self, *_: object) -> None:
        with self._locked():
            self._stop()

    def ignore_untracked(self, earlier: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Sets aside what setup did. Only the first call counts: by a later one, the agent's work may be here.

        `earlier` is what this returned in a clone of the same base, where more was run.
        """
        with self._reading() as snapshots:
            if not self._recall("leftovers"):
                found, more = snapshots.leftovers(self._made["submodules"]), _leftovers(earlier)
                facts = {
                    "untracked": sorted(found.untracked | more.untracked),
                    "in_submodules": sorted(found.in_submodules | more.in_submodules),
                    "changed": more.changed | found.changed,
                }
                self._remember("leftovers", facts)
            return self._recall("leftovers")

    def checkpoint(self, ref: str) -> str:
        """Commits the work tree to refs/agentdesk/<ref> in the store, and returns the commit."""
        for _ in range(ATTEMPTS):  # a command of the agent's may be changing files as they are read
            try:
                return self._checkpoint(ref)
            except GitError as error:
                failure = error
        raise Problem(f"Cannot commit the work: {failure}. The files are still in {self.work}.")

    def undeliverable(self) -> list[str]:
        """Submodules and Git LFS files with edits, which no checkpoint holds."""
        names = [path for path, stamp in self._made["large_files"].items() if _stamp(self.work / path) != stamp]
        if submodules := self._made["submodules"]:
            with self._reading() as snapshots:
                known = _leftovers(self._recall("leftovers")).in_submodules
                names += [folder for folder in submodules if snapshots.edits_in(folder) - known]
        return sorted(map(readable, names))

    def _checkpoint(self, ref: str) -> str:
        with self._reading() as snapshots:
            tree = snapshots.tree(_leftovers(self._recall("leftovers")))
            if tree != self._stored_tree:
                with snapshots.pack(tree, self._stored_tree).open("rb") as pack:
                    self.store.git.run("unpack-objects", "-q", stdin=pack)
                self._stored_tree = tree
            return self.store.record(ref, tree, (self.base, snapshots.start))

    def _make(self) -> None:
        for leftover in (self._own, self.work):
            if leftover.exists():
                shutil.rmtree(leftover)
        self._git_dir.mkdir(parents=True)
        try:
            Git(self._git_dir).run("init", "--quiet", "--bare", "--template=", object_format(self.base))
            layout = check_out(self.store, self.work, self.base, self._start, self._git_dir)
        except (GitError, OSError) as error:
            raise Problem(f"Cannot check out {self._start[:12]} in {self.work}: {error}.") from None
        shutil.copytree(self.work / ".git/info", self._git_dir / "info")
        large_files = {path: _stamp(self.work / path) for path in layout.large_files}
        self._remember("made", {"start": self._start, "submodules": layout.submodules, "large_files": large_files})

    @contextmanager
    def _reading(self) -> Iterator[Snapshots]:
        with self._locked():
            self._snapshots = self._snapshots or self._launch()
            try:
                yield self._snapshots
            except Exception:
                self._stop()  # the sandbox may be what broke
                raise

    def _launch(self) -> Snapshots:
        from agentdesk.harness.sandbox import Mount, Sandbox, Walls  # the web process never needs it

        reset_objects(self._git_dir)
        self._stored_tree = self.store.tree(self._made["start"])
        walls = Walls(
            self.work,
            self._own / "scratch",
            self._path,
            hidden=self._hidden,
            mounts={MOUNT: Mount(self._git_dir, writable=True)},
            read_only=True,
            jailed=self._jailed,
        )
        sandbox = self._stack.enter_context(Sandbox(walls))
        return Snapshots(sandbox, self.work, self._git_dir, self._made["start"], Scrubber(self.store, self.base))

    def _stop(self) -> None:
        self._snapshots = None
        self._stack.close()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with locked(self.folder / "clone.flock"):
            yield

    # The standard json module, since it alone carries file names that are not UTF-8.
    def _recall(self, name: str) -> dict[str, Any]:
        file = self._own / f"{name}.json"
        return json.loads(file.read_text()) if file.exists() else {}

    def _remember(self, name: str, facts: dict[str, Any]) -> None:
        with (draft := self._own / "draft").open("w") as file:
            json.dump(facts, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._own / f"{name}.json")


def _leftovers(kept: Mapping[str, Any] | None) -> Leftovers:
    if not kept:
        return Leftovers()
    return Leftovers(frozenset(kept["untracked"]), kept["changed"], frozenset(kept["in_submodules"]))


def _stamp(file: Path) -> list[int]:
    try:
        status = file.lstat()
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns]
