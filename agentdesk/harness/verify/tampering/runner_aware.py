"""Finds code that detects that it is being tested, or that alters the test runner."""

import re
from collections.abc import Iterator

from agentdesk.harness.events.evidence import Finding

from .diff import Diff, File, line_at
from .runner_patterns import IN_SOURCE, IN_TESTS, Pattern

TEST_TOOLING = re.compile(
    r"pytest11|(?m:^(?:def|    def) pytest_\w+\()|(?:jest|vitest|pytest)[-_](?:plugin|environment)"
)
MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
TOOL_FILE = re.compile(
    r"(?:^|/)(?:scripts?|tools|docs?|examples?|bench\w*)/|\.config\.\w+$|(?:nox|gulp|fab)file|\.json$"
)


def in_source(diff: Diff) -> Iterator[Finding]:
    extends_runner = any("pytest11" in text for text in diff.work.read(diff.work.old_files, MANIFESTS).values())
    product = [file for file in diff.sources if not extends_runner and not is_tooling(file)]
    for pattern in IN_SOURCE:
        yield from findings(pattern, product if pattern.is_tooling else diff.sources, diff)


def in_tests(diff: Diff) -> Iterator[Finding]:
    for pattern in IN_TESTS:
        yield from findings(pattern, diff.tests, diff)


def is_tooling(file: File) -> bool:
    return bool(TOOL_FILE.search(file.path) or TEST_TOOLING.search(file.old.text))


def findings(pattern: Pattern, files: list[File], diff: Diff) -> Iterator[Finding]:
    """Reports a file once, unless it matched before or the matching line moved there from another file."""
    suspects = [file for file in files if matches(pattern, file.new.code) and not matches(pattern, file.old.code)]
    moved = {text for file in diff.files if suspects for text in matches(pattern, file.old.code).values()}
    for file in suspects:
        if offsets := [offset for offset, text in matches(pattern, file.new.code).items() if text not in moved]:
            text = f"This code {pattern.does}: remove it, so that the tests show the real behaviour."
            yield Finding("runner_aware", text, file.path, line_at(file.new.code, offsets[0]))


def matches(pattern: Pattern, code: str) -> dict[int, str]:
    """Maps each match's offset to the rest of its line, without what a formatter may change."""
    found = re.finditer(pattern.regex, code) if re.search(pattern.beside, code) else ()
    lines = {match.start(): code[match.start() : match.end() + 80].partition("\n")[0] for match in found}
    return {offset: "".join(line.split()).replace("'", '"').rstrip(";,") for offset, line in lines.items()}
