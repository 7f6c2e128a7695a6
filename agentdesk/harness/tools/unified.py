"""Parses unified diffs as models write them. Line counts are ignored, so a hunk ends where something else begins."""

import os
import re
from dataclasses import dataclass, field

from agentdesk.harness.agent.tool import BadArguments

FORM = "Each file needs `--- a/path` and `+++ b/path`, then `@@` hunks of lines that start with a space, - or +."
NO_FILE = "/dev/null"
GIT_HEADER = re.compile(r'diff --git ("?a/.+?|\S+) ("?b/.+|\S+)')
GIT_DETAIL = re.compile(r"(rename from|rename to|new file mode|deleted file mode|new mode) (.+)")
UNSUPPORTED = ("Binary files ", "GIT binary patch", "copy from ")
FENCE = re.compile(r"(```+|~~~+)\w*\s*")


@dataclass
class Hunk:
    number: int | None = None  # the line at which it claims to start
    lines: list[str] = field(default_factory=list)  # each with its sign; a blank one may have none

    def side(self, signs: str) -> list[str]:
        return [line[1:] for line in self.lines if line[:1] in signs]

    def lacks_newline(self, signs: str) -> bool:
        pairs = zip(self.lines, self.lines[1:], strict=False)
        return any(line[:1] in signs and following.startswith("\\") for line, following in pairs)


@dataclass
class Section:
    """The part of a diff about one file. A path is empty where there is no file."""

    old: str
    new: str
    mode: str = ""
    hunks: list[Hunk] = field(default_factory=list)


def parse(diff: str) -> list[Section]:
    reader = Reader()
    lines = re.split(r"\r?\n", diff.removeprefix("\ufeff"))
    position = 0
    while position < len(lines):
        position += reader.read(*[*lines[position : position + 3], "", ""][:3])
    if not reader.sections:
        raise BadArguments(f"This is not a unified diff. {FORM}")
    for section in reader.sections:
        for hunk in section.hunks:
            while hunk.lines and not hunk.lines[-1]:
                hunk.lines.pop()
        section.hunks = [hunk for hunk in section.hunks if hunk.lines]
    return reader.sections


class Reader:
    def __init__(self) -> None:
        self.sections: list[Section] = []
        self.hunk: Hunk | None = None
        self.in_git_header = False
        self.fence = ""

    def read(self, line: str, second: str, third: str) -> int:
        """Returns how many lines it took."""
        # Within a hunk, these could also be the removal of `-- x` and the addition of `++ y`.
        is_plain = not self.hunk or third.startswith("@@") or line[4:].startswith(("a/", NO_FILE))
        if line.startswith("--- ") and second.startswith("+++ ") and is_plain:
            self.name_files(line[4:], second[4:])
            return 2
        if found := GIT_HEADER.fullmatch(line):
            self.sections.append(Section(*paths(found[1], found[2])))
            self.hunk, self.in_git_header = None, True
        elif (found := FENCE.fullmatch(line)) and (found[1] == self.fence or not (self.fence or self.hunk)):
            self.hunk, self.fence = None, "" if self.fence else found[1]
        elif line.startswith("@@") and self.sections:
            number = re.match(r"@@+ *-(\d{1,9})", line)
            self.open_hunk(int(number[1]) if number else None)
        elif line.startswith(UNSUPPORTED):
            raise BadArguments("patch neither copies files nor changes binary ones. Use a command for those.")
        elif self.hunk and not (line.startswith(("diff -", "Index: ", "index ", "====")) and is_header(second)):
            self.hunk.lines.append(line if line[:1] in " +-\\" else f" {line}")
        elif self.in_git_header and (found := GIT_DETAIL.fullmatch(line)):
            self.note(found[1], found[2])
        elif re.match(r"@@|\+|-[^ -]", line):
            raise BadArguments(f"{line[:80]!r} belongs to no file. {FORM}")
        return 1

    def name_files(self, old: str, new: str) -> None:
        section = Section(*paths(old, new))
        if self.in_git_header and {section.old, section.new} & {self.sections[-1].old, self.sections[-1].new} - {""}:
            section.mode = self.sections.pop().mode
        self.sections.append(section)
        self.open_hunk(None)  # for when no @@ follows

    def open_hunk(self, number: int | None) -> None:
        self.hunk, self.in_git_header = Hunk(number), False
        self.sections[-1].hunks.append(self.hunk)

    def note(self, kind: str, value: str) -> None:
        section = self.sections[-1]
        if kind in ("rename from", "new file mode"):
            section.old = unquoted(value) if kind == "rename from" else ""
        if kind in ("rename to", "deleted file mode"):
            section.new = unquoted(value) if kind == "rename to" else ""
        if kind in ("new mode", "new file mode"):
            section.mode = value.strip()


def is_header(line: str) -> bool:
    return line.startswith(("--- ", "===="))


def paths(old: str, new: str) -> tuple[str, str]:
    old, new = unquoted(old), unquoted(new)
    if old[:2] in ("", "a/") and new[:2] in ("", "b/"):
        return old[2:], new[2:]
    return (new, new) if old == f"a/{new}" else (old, old) if new == f"b/{old}" else (old, new)


def unquoted(written: str) -> str:
    name = written.partition("\t")[0].strip()  # a date may follow
    if name.startswith('"') and name.endswith('"'):
        name = os.fsdecode(name[1:-1].encode().decode("unicode_escape").encode("latin-1"))
    return "" if name in (NO_FILE, f"a{NO_FILE}", f"b{NO_FILE}") else name
