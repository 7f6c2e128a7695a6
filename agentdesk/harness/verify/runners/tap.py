"""Reads the Test Anything Protocol, which tape, node-tap, bats and Perl's tests print."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from agentdesk.harness.verify.runners.records import UNFINISHED, Outcome, Record

VERSION = re.compile(r"TAP version \d+$")
PLAN = re.compile(r"1\.\.(\d+)(?: *#.*)?$")
POINT = re.compile(r"(not )?ok(?: (\d+))?(?: -)?(?: (.*))?$")
DIRECTIVE = re.compile(r"(?i)(?:^|\s)#\s*(?:skip|todo)\b.*")
TIMING = re.compile(r"(?:^|\s)# time=.*| in \d+ms$| \{$")
HEADING = re.compile(r"# (?:(SKIP|TODO) )?(.+)")
FRAME = re.compile(r"(?<![\w./-])([\w./@-]{1,300}\.[a-zA-Z]\w{0,5})(?::|,? line |\n\s*lineNumber: )(\d+)")
FILE = re.compile(r"[\w./@-]+\.(?:[cm]?[jt]sx?|t)")
MAX_DETAILS = 60  # lines


@dataclass
class Point:
    """One `ok` or `not ok` line, with the lines that explain it and the subtests that it closes."""

    name: str
    outcome: Outcome
    indent: int = 0
    details: list[str] = field(default_factory=list)
    children: list["Point"] = field(default_factory=list)


class Stream:
    """The TAP of one program. Lines that are not TAP are ignored, as the protocol asks."""

    def __init__(self) -> None:
        self.points: list[Point] = []
        self.planned: int | None = None
        self.has_version = False
        self.headings: list[Point] = []  # tape names each test in a comment, and its points are only assertions
        self.yaml_indent = 0  # of the block that explains the last point, while it is open

    def feed(self, line: str) -> None:
        text = line.strip()
        indent = len(line) - len(line.lstrip())
        if self.yaml_indent and (not text or indent >= self.yaml_indent):
            if (text, indent) == ("...", self.yaml_indent):
                self.yaml_indent = 0
            else:
                self.explain(text)
            return
        self.yaml_indent = indent if text == "---" else 0
        if found := POINT.match(text):
            self.add(found, indent)
        elif plan := PLAN.match(line):
            self.planned = int(plan[1])
        elif VERSION.match(line):
            self.has_version = True
        elif text.startswith("# Subtest"):
            pass
        elif (heading := HEADING.match(line)) and self.planned is None and (self.headings or self.is_at_start):
            self.headings.append(Point(heading[2], "skipped" if heading[1] else "passed"))
        elif text.startswith("#"):
            self.explain(text.lstrip("# "))

    @property
    def is_at_start(self) -> bool:
        return self.has_version and not self.points

    def explain(self, text: str) -> None:
        if self.points and (last := self.points[-1]).outcome == "failed" and len(last.details) < MAX_DETAILS:
            last.details.append(text)

    def add(self, found: re.Match[str], indent: int) -> None:
        name, directives = DIRECTIVE.subn("", found[3] or "")
        name = re.sub(r"\\([#\\])", r"\1", TIMING.sub("", name)).strip() or f"test {found[2] or len(self.points) + 1}"
        point = Point(name, "skipped" if directives else "failed" if found[1] else "passed", indent)
        point.children = list(takewhile(lambda child: child.indent > indent, reversed(self.points)))[::-1]
        self.points[len(self.points) - len(point.children) :] = [point]
        if self.headings and not indent:
            self.headings[-1].children.append(point)

    def tests(self) -> Iterator[tuple[tuple[str, ...], Point]]:
        if not self.headings or any(point.children for point in self.points):
            yield from leaves((point for point in self.points if not point.indent), ())
            return
        for heading in self.headings:
            outcomes = {point.outcome for point in heading.children}
            if failed := next((point for point in heading.children if point.outcome == "failed"), None):
                yield (heading.name,), Point("", "failed", details=[failed.name, *failed.details])
            elif heading is self.headings[-1] and self.planned is None:
                yield (heading.name,), Point("", "failed", details=[UNFINISHED])
            elif outcomes or heading.outcome == "skipped":
                yield (heading.name,), Point("", "passed" if "passed" in outcomes else "skipped")


def leaves(points: Iterable[Point], parents: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Point]]:
    """A point with subtests counts only if it fails by itself. A skip or a todo covers its subtests."""
    for point in points:
        titles, children = (*parents, point.name), [] if point.outcome == "skipped" else point.children
        yield from leaves(children, titles)
        if not children or (point.outcome == "failed" and all(child.outcome != "failed" for child in children)):
            yield titles, point


def streams(lines: Iterable[str]) -> Iterator[Stream]:
    """One command may run several programs. A version line starts the next, and so does a second plan."""
    stream = Stream()
    for line in lines:
        if VERSION.match(line) or (stream.planned is not None and PLAN.match(line)):
            yield stream
            stream = Stream()
        stream.feed(line)
    yield stream


def read(lines: Iterable[str], file: str = "") -> Iterator[Record]:
    """Without a `file` that is known to be TAP, lines count only beside a plan or a version line."""
    found = list(streams(lines))
    if not file and not any(stream.has_version or stream.planned is not None for stream in found):
        return
    twins: Counter[tuple[str, ...]] = Counter()
    for titles, point in (test for stream in found for test in stream.tests()):
        titles = (file, *titles) if file else titles
        twins[titles] += 1
        message, path = "\n".join(point.details), file or (titles[0] if FILE.fullmatch(titles[0]) else "")
        frames = tuple(f"{place}:{line}" for place, line in FRAME.findall(message))
        name = " > ".join(titles)
        yield Record("tap", "", point.outcome, name, path, twin=twins[titles], message=message, frames=frames)
    if file and found[-1].planned != len(found[-1].points):
        yield Record("tap", "", "failed", file, file)  # It did not run the tests that it planned.
