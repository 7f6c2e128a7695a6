"""One file's unified diff, as numbered lines."""

import re
from dataclasses import dataclass, replace

MAX_WIDTH = 2000  # characters of one line
HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
MODE = re.compile(r"(old|new) mode ")
UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069\ufeff]")
KINDS = {"+": "added", "-": "removed", " ": "same"}


@dataclass(frozen=True, slots=True)
class Line:
    kind: str  # one of KINDS, or "note" for what is not the file's text
    text: str
    number: int = 0  # in the old file if it was removed, and otherwise in the new
    old_number: int = 0
    indent: int = 0  # in columns; `highlight` sets this and `gap`
    gap: int = 0  # blank rows above it, which bring it level with its other version when they are side by side

    @property
    def is_unchanged(self) -> bool:
        """A note on a missing newline belongs to the change that it is in."""
        return self.kind == "same" or (self.kind == "note" and not self.text.startswith("\\"))


def parse(diff: str) -> list[Line]:
    """Parses a diff, even one that was cut short, as those of tool calls may be."""
    rows = diff.removesuffix("\n").split("\n")
    lines, old, new, in_hunk = [], 0, 0, False
    for row in rows:
        if start := HUNK.match(row):
            old, new, in_hunk = int(start[1]), int(start[2]), True
            lines.append(Line("note", row))
        elif in_hunk and (kind := KINDS.get(row[:1])):
            lines.append(Line(kind, row[1:], old if kind == "removed" else new, old))
            old, new = old + (kind != "added"), new + (kind != "removed")
        elif row.startswith("diff --git "):
            in_hunk = False
        elif in_hunk or MODE.match(row):
            lines.append(Line("note", row))
    # Line endings are worth showing only where they differ.
    ending = "\r" * all(line.text.endswith("\r") for line in lines if line.kind != "note")
    shown = (visible(line.text.removesuffix(ending)) for line in lines)
    return [line if text == line.text else replace(line, text=text) for line, text in zip(lines, shown, strict=True)]


def visible(text: str) -> str:
    rest = f" … {len(text) - MAX_WIDTH:,} more characters" if len(text) > MAX_WIDTH else ""
    return spelled_out(text[:MAX_WIDTH]) + rest


def spelled_out(text: str) -> str:
    """Spells out characters that could hide or reorder code before a reviewer's eyes."""
    return UNSEEN.sub(lambda found: f"‹U+{ord(found[0]):04X}›", text)
