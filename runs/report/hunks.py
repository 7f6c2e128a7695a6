"""One file's unified diff, as numbered and highlighted lines."""

import posixpath
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby

import pygments
from django.utils.safestring import SafeString
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename

MAX_WIDTH = 2000  # characters of one line
MAX_HIGHLIGHTED = 100_000  # characters of one stretch; past it, lexing is what the reader would wait for
HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
MODE = re.compile(r"(old|new) mode ")
UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069\ufeff]")
KINDS = {"+": "added", "-": "removed", " ": "same"}
FORMATTER = HtmlFormatter[str](nowrap=True)


@dataclass(frozen=True, slots=True)
class Line:
    kind: str  # one of KINDS, or "note" for what is not the file's text
    text: str
    number: int = 0  # in the old file if it was removed, and otherwise in the new


def parse(diff: str) -> list[Line]:
    """Parses a diff, even one that was cut short, as those of tool calls may be."""
    rows = diff.removesuffix("\n").split("\n")
    lines, old, new, in_hunk = [], 0, 0, False
    for row in rows:
        if start := HUNK.match(row):
            old, new, in_hunk = int(start[1]), int(start[2]), True
            lines.append(Line("note", row))
        elif in_hunk and (kind := KINDS.get(row[:1])):
            lines.append(Line(kind, row[1:], old if kind == "removed" else new))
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
    """Spells out characters that could hide or reorder code before a reviewer's eyes."""
    rest = f" … {len(text) - MAX_WIDTH:,} more characters" if len(text) > MAX_WIDTH else ""
    return UNSEEN.sub(lambda found: f"‹U+{ord(found[0]):04X}›", text[:MAX_WIDTH]) + rest


def highlight(lines: list[Line], path: str) -> list[Line]:
    lexer = lexer_for(posixpath.basename(path))
    if not lexer or sum(len(line.text) for line in lines) > MAX_HIGHLIGHTED:
        return lines
    marked: list[Line] = []
    for is_note, group in groupby(lines, lambda line: line.kind == "note"):
        stretch = list(group)
        marked += stretch if is_note else highlight_hunk(stretch, lexer)
    return marked


def highlight_hunk(hunk: list[Line], lexer: Lexer) -> list[Line]:
    """Each side is lexed whole, so that a string or a comment over several lines keeps its colour."""
    marked = list(hunk)
    for left_out in ("added", "removed"):
        side = [index for index, line in enumerate(hunk) if line.kind != left_out]
        html = pygments.highlight("".join(f"{hunk[index].text}\n" for index in side), lexer, FORMATTER)
        for index, text in zip(side, html.split("\n"), strict=False):
            marked[index] = replace(hunk[index], text=SafeString(text))
    return marked


@lru_cache(maxsize=500)
def lexer_for(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name)
    return found(stripnl=False) if found else None
