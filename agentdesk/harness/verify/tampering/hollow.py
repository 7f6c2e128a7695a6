"""Work that only looks done: stubs, and new tests that never look at what the new code does."""

import re
from collections import Counter
from collections.abc import Iterator

from agentdesk.harness.events.evidence import Finding

from .diff import Diff, Text, is_new, line_at
from .examples import assertion, tests
from .tree import Node

STUB = re.compile(
    r"(?:#|//|/\*) *(?:(?:TODO|FIXME|XXX)\W+(?:actually |really )?(?:implement|finish|fill in|real\b)"
    r"|(?:placeholder|stub|hard-?coded?|dummy|fake)\b.{0,40}\b(?:for now|implementation|until)\b)"
    r"|Error\(.(?:not (?:yet )?implemented|todo)|\b(?:todo|unimplemented)!\("
    r"|^def .*\n(?: +[\"'].*\n)? +raise NotImplementedError",  # a method that does so is abstract
    re.IGNORECASE | re.MULTILINE,
)
WANTS_STUBS = re.compile(r"\b(stubs?|skeleton|scaffold\w*|placeholders?|TODO)\b")
REPLACES = {"patch", "object", "setattr", "spyOn", "method", "stub"}
ONLY_RUNS = re.compile(
    r"raise|throw|crash|error|smoke|import|run|accept|allow|valid|without|not|fail|safe", re.IGNORECASE
)


def stubs(diff: Diff) -> Iterator[Finding]:
    if WANTS_STUBS.search(diff.work.spec.text):
        return
    old: Counter[object] = Counter(match[0] for file in diff.sources for match in STUB.finditer(file.old.text))
    for file in diff.sources:
        for match in STUB.finditer(file.new.text):
            if is_new(match[0], old):
                text = "This is marked as not yet implemented."
                yield Finding("stub", text, file.path, line_at(file.new.text, match.start()))


def blind_tests(diff: Diff) -> Iterator[Finding]:
    added = {name for file in diff.sources for name in functions(file.new)}
    added -= {name for file in diff.sources for name in functions(file.old)}
    for file in diff.tests if added else ():
        old = {title for title, _, _ in tests(file.old.tree)}
        for title, whole, function in tests(file.new.tree):
            if title not in old and (fault := blindness(title, whole, function, added)):
                yield Finding("empty_test", f"The test {title[:80]!r} {fault}.", file.path, whole.line)


def functions(text: Text) -> set[str]:
    return {node.value for node in text.tree.all("function")} - {""}


def blindness(title: str, whole: Node, function: Node, added: set[str]) -> str:
    judged = [operand for node in function.walk() for operand in assertion(node) or ()]
    called = {call.callee for operand in judged for call in operand.all("call")}
    patches = (call for call in whole.all("call") if call.callee in REPLACES and len(call.kids) > 2)
    replaced = {kid.value.rpartition(".")[2] for call in patches for kid in call.kids[1:3] if kid.kind == "literal"}
    calls = {call.callee for call in function.all("call")}
    if mocked := called & replaced & added:
        return f"asserts on its own mock of {min(mocked)}"
    if not judged and calls and calls <= added and not ONLY_RUNS.search(title) and not any(function.all("raise")):
        return "calls the new code and asserts nothing"
    return ""
