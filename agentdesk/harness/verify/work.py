"""The diff between two commits in the store, read on the host."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from agentdesk.harness.events.results import Check
from agentdesk.harness.spec import Spec
from agentdesk.harness.workspace import Change, Store

LARGEST_READ = 5_000_000  # bytes; a larger file is a finding in itself


@dataclass(frozen=True)
class Work:
    store: Store
    base: str
    commit: str
    spec: Spec
    baseline: tuple[Check, ...]

    @cached_property
    def changes(self) -> list[Change]:
        return self.store.changes(self.base, self.commit)

    @cached_property
    def old_files(self) -> dict[str, str]:
        """Each path on the base, with its blob."""
        return self.store.files(self.base)

    @cached_property
    def new_files(self) -> dict[str, str]:
        return self.store.files(self.commit)

    @cached_property
    def texts(self) -> dict[str, tuple[str, str]]:
        """Each changed text file, before and after. A file that is not there is empty."""
        paths = [change.path for change in self.changes if not change.binary and change.size <= LARGEST_READ]
        old, new = self.read(self.old_files, paths), self.read(self.new_files, paths)
        return {path: (old.get(path, ""), new.get(path, "")) for path in paths}

    def in_project(self, path: str) -> str:
        """The path from the project's folder, if it is in it, for rules about where projects keep things."""
        return path.removeprefix(f"{self.spec.options.subfolder}/")

    def read(self, files: dict[str, str], paths: Iterable[str]) -> dict[str, str]:
        """Returns the text of those paths that are in `files`, which is `old_files` or `new_files`."""
        found = [path for path in paths if path in files]
        blobs = self.store.blobs([files[path] for path in found])
        return {path: blob.decode("utf-8-sig", errors="replace") for path, blob in zip(found, blobs, strict=True)}
