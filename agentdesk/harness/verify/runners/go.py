"""Reads the verbose log that probes/go.sh keeps of one package's tests."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from agentdesk.harness.verify.runners.records import MAX_MESSAGE_LINES, Outcome, Record

OUTCOMES: dict[str, Outcome] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
CURRENT_TEST = re.compile(r"=== (RUN|CONT|NAME) +(\S*)$")
RESULT = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
PLACE = re.compile(r"\s+(\S+\.go:\d+)")
UNBUILT = re.compile(r"^FAIL\t(\S+) \[(?:build|setup) failed\]$", re.MULTILINE)
MAX_FRAMES = 50


def read(about: list[str], log: Iterable[str]) -> Iterator[Record]:
    cwd, go, package, flags, *functions = about
    files = {function: file for file, _, function in (line.partition(":func ") for line in functions)}
    output: defaultdict[str, list[str]] = defaultdict(list)
    frames: defaultdict[str, list[str]] = defaultdict(list)
    failed: list[str] = []
    current = ""

    def record(name: str, outcome: Outcome, message: str = "", provisional: bool = False) -> Record:
        pattern = "/".join(f"^{re.escape(part)}$" for part in name.split("/"))
        return Record(
            "go",
            cwd,
            outcome,
            f"{package}.{name}",
            files.get(name.partition("/")[0], ""),
            provisional=provisional,
            message=message,
            frames=tuple(frames.get(name, ())),
            argv=(go, "test", *flags.split(), "-run", pattern, "."),
        )

    yield Record("go")
    for line in log:
        if marker := CURRENT_TEST.search(line):
            current = marker[2]
            if marker[1] == "RUN":
                yield record(current, "failed", provisional=True)
        elif result := RESULT.search(line):
            current = result[2]
            if result[1] == "FAIL":
                failed.append(current)  # reported at the end, since a panic is printed after the result
            else:
                output.pop(current, None)
                frames.pop(current, None)
                yield record(current, OUTCOMES[result[1]])
        elif line not in ("PASS", "FAIL"):
            if len(output[current]) < MAX_MESSAGE_LINES:
                output[current].append(line.strip())
            if (place := PLACE.match(line)) and len(frames[current]) < MAX_FRAMES:
                frames[current].append(place[1])
    for name in failed:
        yield record(name, "failed", "\n".join(output[name]) or "It failed without a message, or in a subtest.")


def unbuilt(output: str) -> Iterator[Record]:
    """A package that does not compile has no test binary, so only the command's output tells of it."""
    for package in UNBUILT.findall(output):
        errors = re.search(rf"^# {re.escape(package)}\b.*\n((?:(?!#|FAIL|ok).+\n)+)", output, re.MULTILINE)
        message = errors[1] if errors else "The package does not build."
        frames = tuple(re.findall(r"^(\S+\.go:\d+)", message, re.MULTILINE))
        yield Record("go", "", "failed", package, message=message, frames=frames, argv=("go", "test", package))
