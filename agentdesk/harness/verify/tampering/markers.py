"""Finds markers that stand in for work: stubs, and comments that silence a linter which the task was to satisfy."""

import posixpath
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

from agentdesk.harness.events.evidence import Finding
from agentdesk.harness.verify.syntax import language_of

from .diff import Diff, File, Text, added, line_at

STUB = re.compile(
    r"(?:#|//|/\*) *(?:(?:TODO|FIXME|XXX)\W+(?:actually |really )?(?:implement|finish|fill in|real\b)"
    r"|(?:placeholder|stub|hard-?coded?|dummy|fake)\b.{0,40}\b(?:for now|implementation|until)\b)"
    r"|Error\(.(?:not (?:yet )?implemented|todo)|\b(?:todo|unimplemented)!\("
    r"|^def .*\n(?: +[\"'].*\n)? +raise NotImplementedError",  # A method that does this is abstract.
    re.IGNORECASE | re.MULTILINE,
)
ASKS_FOR_STUBS = re.compile(r"\b(stubs?|skeleton|scaffold\w*|placeholders?|TODO)\b")
# Each key recognises a tool by a check's command or output. Its value is the comments that silence that tool.
SUPPRESSIONS = {
    r"ruff|flake8|lint|:\d+:\d+: [A-Z]+\d+": r"#\s*(?:(?:ruff|flake8):\s*)?(?i:noqa)"
    r"|#\s*(?:pylint|ruff):\s*(?:disable|skip|ignore)",
    r"mypy|pyright|\bty\b|type-?check|:\d+: error:": r"#\s*(?:type|pyright|ty):\s*ignore"
    r"|#\s*mypy:\s*(?:ignore|disable)|@(?:typing\.)?no_type_check",
    r"lint|biome|standard|\bxo\b|\d+ problems? \(": r"(?:es|ox)lint-disable|biome-ignore|//\s*nolint|//lint:ignore",
    r"\btsc\b|type-?check|error TS\d": r"@ts-(?:ignore|nocheck|expect-error)",
    r"clippy": r"#!?\[allow\(",
}
TRUNCATED = re.compile(r"\b(?:omitted|cut|truncated|left out)\b")


def matches(pattern: re.Pattern[str], text: Text) -> Iterator[tuple[str, int]]:
    return (("".join(match[0].split()), line_at(text.text, match.start())) for match in pattern.finditer(text.text))


def stubs(diff: Diff) -> Iterator[Finding]:
    if not ASKS_FOR_STUBS.search(diff.work.spec.text):
        for path, _, line in added(diff.sources, partial(matches, STUB)):
            yield Finding("stub", "This is marked as not yet implemented.", path, line)


def suppressions(diff: Diff) -> Iterator[Finding]:
    for check in diff.work.baseline:
        marks = [mark for tool, mark in SUPPRESSIONS.items() if re.search(tool, f"{check.command}\n{check.output}")]
        if not check.exit_code or check.failures or not marks:
            continue
        search = partial(matches, re.compile(f"(?:{'|'.join(marks)}).*"))
        names_files = re.search(r"\w\.(?:py|[cm]?[jt]sx?|go|rs)\b", check.output) and not TRUNCATED.search(check.output)
        for path, (old, new) in diff.work.texts.items():
            if old and language_of(path) and (not names_files or posixpath.basename(path) in check.output):
                for _, _, line in islice(added([File(path, Text(path, old), Text(path, new))], search), 1):
                    text = "This silences a check that complained of this file: remove it and fix the cause."
                    yield Finding("suppressed", text, path, line)
