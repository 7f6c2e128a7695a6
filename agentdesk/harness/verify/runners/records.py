"""The record that every reader produces, and how records become the tests of a check."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from typing import Literal

import msgspec

from agentdesk.harness.events.results import Test
from agentdesk.harness.text import clean, clip

MAX_MESSAGE_LINES = 12
MAX_MESSAGE_CHARS = 1000
UNFINISHED = "The test started and never finished: the run timed out, crashed or exited."
SEVERITY = {"passed": 0, "skipped": 1, "failed": 2}
INSTALLED = re.compile(r"(^|/)(site-packages|node_modules)/")

Outcome = Literal["passed", "failed", "skipped"]
Key = tuple[str, str, str, int]


class Record(msgspec.Struct, frozen=True):
    """One report of a test or, with no outcome, only of its runner. Paths are absolute, or relative to `cwd`."""

    runner: str
    cwd: str = ""
    outcome: Outcome | None = None
    name: str = ""
    file: str = ""
    after_file: bool = False  # the name is the file's path in the workspace, followed by `name`
    twin: int = 0  # tells apart the tests of one run that share a name
    provisional: bool = False  # a later report of the test from the same process replaces this one
    message: str = ""
    frames: tuple[str, ...] = ()  # path:line, innermost first
    argv: tuple[str, ...] = ()  # runs this test alone, from `cwd` and with `env`
    env: dict[str, str] = {}
    description: str = ""


def from_probe(lines: Iterable[bytes]) -> Iterator[Record]:
    decoder = msgspec.json.Decoder(Record)
    for line in lines:
        try:
            yield decoder.decode(re.sub(rb"\\\\|\\u[dD][89a-fA-F]\w\w(?:\\u[dD][c-fC-F]\w\w)?", whole_characters, line))
        except (msgspec.DecodeError, UnicodeDecodeError):
            continue  # the last line of a process that was killed


def whole_characters(escape: re.Match[bytes]) -> bytes:
    """Half a surrogate pair, which Python and JavaScript both write, is not valid JSON."""
    return b"?" if len(escape[0]) == len(rb"\ud800") else escape[0]


class Results:
    """Merges records into one result for each test, which is the worst that was reported."""

    def __init__(self, workspace: str, cwd: str, old: Container[str] | None = None) -> None:
        self.old = old  # Of the tests that pass, only those with other names get a command to rerun them.
        self.workspace, self.cwd = workspace, cwd
        self.runners: set[str] = set()
        self.seen: dict[Key, Test] = {}

    def add(self, records: Iterable[Record]) -> None:
        """Takes the records of one process."""
        pending: dict[Key, Record] = {}
        for record in records:
            self.runners.add(record.runner)
            key = (record.file, record.name, record.runner, record.twin)
            if record.provisional:
                pending[key] = record
            else:
                pending.pop(key, None)
                self.keep(record)
        for record in pending.values():
            self.keep(record)

    def keep(self, record: Record) -> None:
        if record.outcome is None:
            return
        cwd = posixpath.join(self.cwd, record.cwd)
        file = self.inside(cwd, record.file)
        name = (file or record.file) + record.name if record.after_file else record.name
        key = (name, file, record.runner, record.twin)
        if key in self.seen and SEVERITY[self.seen[key].outcome] >= SEVERITY[record.outcome]:
            return
        description = self.brief(record.description)
        if record.outcome != "failed":
            rerun = "" if self.old is None or name in self.old else self.rerun(cwd, record)
            self.seen[key] = Test(name, record.outcome, file, rerun=rerun, description=description)
            return
        places = (self.inside(cwd, frame) for frame in record.frames if not frame.startswith("<"))
        place = next((place for place in places if place and not INSTALLED.search(place)), "")
        message = self.brief(record.message) or (UNFINISHED if record.provisional else "")
        self.seen[key] = Test(name, "failed", file, message, place, self.rerun(cwd, record), description)

    def tests(self) -> tuple[Test, ...]:
        """Sorted by name, since parallel runners finish in any order. Duplicate names get " #2", " #3" and so on."""
        taken = {test.name for test in self.seen.values()}
        count: Counter[str] = Counter()
        tests = []
        for _, test in sorted(self.seen.items()):
            name = test.name
            count[test.name] += 1
            if count[test.name] > 1:
                while (name := f"{test.name} #{count[test.name]}") in taken:
                    count[test.name] += 1
            tests.append(msgspec.structs.replace(test, name=name))
        return tuple(tests)

    def inside(self, cwd: str, path: str) -> str:
        """The path relative to the workspace, or "" if it lies outside."""
        before, root, rest = posixpath.normpath(posixpath.join(cwd, path)).partition(self.workspace + "/")
        return rest if path and root and not before else ""

    def brief(self, message: str) -> str:
        text = clean(message).replace(self.cwd + "/", "").strip()
        short = "\n".join([line for line in text.splitlines() if line.strip()][:MAX_MESSAGE_LINES])
        return clip(short, MAX_MESSAGE_CHARS)

    def rerun(self, cwd: str, record: Record) -> str:
        """Returns the command that runs this test alone. Its paths are relative, so that it works in any checkout."""
        if not record.argv:
            return ""
        program, *args = record.argv
        folder = posixpath.relpath(cwd, self.cwd) if f"{cwd}/".startswith(f"{self.workspace}/") else cwd

        def relative(word: str) -> str:
            path, colons, rest = word.partition("::")
            if not (path + "/").startswith(self.workspace + "/"):
                return word
            return posixpath.relpath(path, cwd) + colons + rest

        if relative(program) != program and "/" not in (program := relative(program)):
            program = f"./{program}"
        words = [
            f"{name}={shlex.quote(':'.join(map(relative, value.split(':'))))}" for name, value in record.env.items()
        ]
        command = " ".join([*words, shlex.join([program, *map(relative, args)])])
        if posixpath.normpath(cwd) == self.cwd:
            return command
        return f"cd {shlex.quote(folder)} && {command}"
