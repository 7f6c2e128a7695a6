"""Replaces secrets in a snapshot with a visible marker, before the snapshot reaches the store."""

import os
from dataclasses import dataclass, field

from agentdesk.harness.secrets.masking import SHORTEST_LINE, covered, mark, occurrences
from agentdesk.harness.workspace.store import Store

LARGEST_TEXT = 5_000_000  # bytes


@dataclass
class Scrubber:
    store: Store
    base: str
    clean: set[str] = field(default_factory=set)  # blobs that were already searched
    committed: dict[str, bool] = field(default_factory=dict)

    def content(self, data: bytes) -> bytes:
        """Masks the secrets in a file. A copy of a secret file, or a binary or huge file, becomes only a marker."""
        mask = self.store.mask
        for path, passed in mask.files.items():
            if data == passed and len(data) >= SHORTEST_LINE:
                return f"{mark(path)}\n".encode()
        found = {form: name for form, name in mask.forms.items() if os.fsencode(form) in data and self.is_new(form)}
        if not found:
            return data
        if b"\0" in data or len(data) > LARGEST_TEXT:
            return f"{min(found.values())}\n".encode()
        text = os.fsdecode(data)
        return os.fsencode(covered(text, occurrences(text, found)))

    def name(self, path: str) -> str:
        return os.fsdecode(self.content(os.fsencode(path)))

    def is_new(self, form: str) -> bool:
        """Whether the base lacks this value. One that it has, such as a default for development, is not masked."""
        if form not in self.committed:
            search = ("grep", "-l", "-F", "-f", "-", self.base)
            self.committed[form] = bool(self.store.git.run(*search, stdin=os.fsencode(form), fine=(0, 1)))
        return not self.committed[form]
