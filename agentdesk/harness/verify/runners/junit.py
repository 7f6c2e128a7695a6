"""Reads JUnit XML as a stream, since a report contains everything that its tests printed."""

import re
from collections import Counter
from collections.abc import Iterable
from xml.parsers import expat

from msgspec.structs import replace

from agentdesk.harness.events.results import Test
from agentdesk.harness.verify.runners.records import Outcome, Record

MAX_TEXT = 8000
MAX_WORDS = 40
FRAME = re.compile(r"(?<![\w./-])([\w./-]{0,300}/[\w.-]{1,100}\.[a-zA-Z]\w{0,5}):(\d+)")
WORD = re.compile(r"\w+")


class Reader:
    def __init__(self) -> None:
        self.records: list[Record] = []
        self.suites: list[dict[str, str]] = []
        self.twins: Counter[str] = Counter()
        self.titles: list[str] = []
        self.is_junit = False
        self.text: str | None = None  # of the failure that is being read

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if not self.is_junit and tag not in ("testsuites", "testsuite"):
            raise expat.ExpatError("not JUnit XML")
        self.is_junit = True
        if tag == "testsuite":
            self.suites.append(attributes)
        elif tag == "testcase":
            case = {**(self.suites[-1] if self.suites else {}), **attributes}
            group = attributes.get("classname") or (self.suites[-1].get("name") if self.suites else "")
            self.titles.append(title := attributes.get("name", ""))
            name = f"{group}::{title}" if group and group != title else title
            frames = (f"{case['file']}:{case['line']}",) if "file" in case and "line" in case else ()
            outcome: Outcome = "skipped" if attributes.get("status") in ("notrun", "disabled") else "passed"
            self.twins[name] += 1
            self.records.append(
                Record("junit", "", outcome, name, case.get("file", ""), twin=self.twins[name], frames=frames)
            )
        elif tag in ("failure", "error") and self.records and self.records[-1].outcome != "failed":
            self.text = ""
            self.records[-1] = replace(self.records[-1], outcome="failed", message=attributes.get("message", ""))
        elif tag == "skipped" and self.records and self.records[-1].outcome == "passed":
            self.records[-1] = replace(self.records[-1], outcome="skipped")

    def characters(self, text: str) -> None:
        if self.text is not None:
            self.text += text[: MAX_TEXT - len(self.text)]

    def end(self, tag: str) -> None:
        if tag == "testsuite":
            self.suites.pop()
        elif self.text is not None:
            case = self.records[-1]
            cited = tuple(f"{path}:{line}" for path, line in FRAME.findall(self.text))
            self.records[-1] = replace(case, message=(case.message or self.text)[:MAX_TEXT], frames=case.frames + cited)
            self.text = None


def refuse_entities(*declaration: object) -> None:
    raise expat.ExpatError("a test report needs no entities")


def read(chunks: Iterable[bytes], known: set[str]) -> list[Record]:
    """Returns nothing if the file is not a complete JUnit report, or if most of its tests are already `known`."""
    reader = Reader()
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = reader.start, reader.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = reader.characters, refuse_entities
    try:
        for chunk in chunks:
            parser.Parse(chunk)
        parser.Parse(b"", True)
    except (expat.ExpatError, LookupError, ValueError):  # the last two are for encodings that expat lacks
        return []
    repeated = sum(" ".join(WORD.findall(title)) in known for title in reader.titles)
    return [] if 2 * repeated >= len(reader.titles) else reader.records


def endings(tests: Iterable[Test]) -> set[str]:
    """Returns every suffix of each test's name. JUnit writers keep the last words, and change the punctuation."""
    names = (WORD.findall(test.name.removesuffix(".py")) for test in tests)
    return {" ".join(words[at:]) for words in names for at in range(max(0, len(words) - MAX_WORDS), len(words))}
