"""What the existing tests put in, and what they expect back."""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .diff import RUST_TESTS, Diff, Text, language_of
from .tree import FALSE, NONE, TRUE, Bindings, Node, bindings, constant, literals

MAX_STEPS = 20
MAX_FILES = 3000
MAX_PARSED = 3_000_000  # characters; the files with failures come first
RAISES = ("an error",)
ASSERTS = re.compile(r"assert\w*|(?:deep|strict|deepStrict)?[eE]qual|ok|is|same|throws|rejects|True|False")
IMPLIED = {"False": FALSE, "Falsy": FALSE, "None": NONE, "Null": NONE, "Undefined": NONE}
AROUND_TESTS = re.compile("describe|suite|before|after|extend|use")
THROWS = re.compile("[rR]aises|[tT]hrow|rejects")


@dataclass(frozen=True)
class Example:
    inputs: tuple[str, ...]
    expected: tuple[str, ...]
    calls: frozenset[str]
    place: str
    failed: bool  # on the baseline, or may have


def collect(diff: Diff, words: set[str]) -> Iterator[Example]:
    """From the files that had failures, then from those that hold one of the words."""
    work = diff.work
    failures = [test for check in work.baseline for test in check.failures]
    unknown = not work.baseline or any(check.exit_code and not check.failures for check in work.baseline)
    red = {test.file or test.place.partition(":")[0] or test.name.partition("::")[0] for test in failures}
    failed = "\n".join(f"{test.name}\n" for test in failures)
    passed = "\n".join(f"{t.name}\n" for check in work.baseline for t in check.tests if t.outcome == "passed")
    paths = [p for p in work.old_files if language_of(p) and (p in red or diff.is_test(p))]
    paths = [path for path in work.texts if path.endswith(".rs")] + sorted(paths, key=lambda path: path not in red)
    room = MAX_PARSED
    for path, text in work.read(work.old_files, paths[:MAX_FILES]).items():
        if path.endswith(".rs") and not diff.is_test(path) and not RUST_TESTS.search(text):
            continue
        if room > 0 and (path in red or any(word in text for word in words)):
            room -= len(text)
            tree = Text(path, text).tree
            shared = bindings(tree)
            for title, whole, function in tests(tree):
                ending = re.compile(rf"{re.escape(title)}(?:[\n\[/(]| [(#])")
                is_red = unknown or bool(ending.search(failed)) or (path in red and title not in passed)
                yield from in_test(whole, ChainMap(bindings(function), shared), path, is_red)
            yield from rows(tree, path, unknown or path in red or (bool(failures) and not red & work.old_files.keys()))


def tests(tree: Node) -> Iterator[tuple[str, Node, Node]]:
    """Each test's title, its whole definition and its function."""
    for node in tree.walk(without="function"):
        if node.kind == "function" and node is not tree:
            if re.match("[tT]est(?!Main)", node.value) or any(n.callee == "assert_eq" for n in node.all("call")):
                yield node.value, node, node
            elif not node.value:
                yield from tests(node)
        elif node.kind == "call" and node.kid(-1).kind == "function":
            names = node.kid(0).names
            if names & {"it", "test"} and not any(map(AROUND_TESTS.match, names)):
                yield node.kid(1).value, node, node.kid(-1)


def assertion(node: Node) -> tuple[Node, ...] | None:
    """What an assertion looks at: one value, or two that it compares."""
    if node.kind == "assert":
        return node.kids[:1]
    if node.kind != "call":
        return None
    if re.match("to[A-Z]", node.callee):
        subject = next((call for call in node.kid(0).all("call") if call.callee == "expect"), None)
        return (subject.kid(1), *node.kids[1:2]) if subject else None
    if ASSERTS.fullmatch(node.callee) or node.kid(0).kid(0).value == "assert":
        is_single = re.search("^ok$|^assert$|True|False|None", node.callee)
        return node.kids[1:2] if is_single else node.kids[1:3]
    return None


def in_test(test: Node, known: Bindings, path: str, failed: bool) -> Iterator[Example]:
    calls = frozenset(test.names)
    steps = [node for node in test.all("call") if node.kid(0).kind == "attribute" and assertion(node) is None]
    for line, actual, expected in expectations(test, known):
        inputs = literals(actual, known)
        if not inputs or (actual.kind == "call" and not actual.kids[1:]):  # an object that earlier steps filled
            inputs += [value for step in steps[:MAX_STEPS] for value in literals(step, known)]
        yield Example(tuple(inputs), expected, calls, f"{path}:{line}", failed)


def expectations(test: Node, known: Bindings) -> Iterator[tuple[int, Node, tuple[str, ...]]]:
    for node in test.walk():
        sides = node.kids if node.kind == "compare" else assertion(node) or ()
        if THROWS.search(node.callee):
            yield node.line, node, RAISES
        elif node.kind == "other" and THROWS.search(node.kid(0).kid(0).callee):  # with raises(...):
            yield node.line, Node("list", "", node.kids[1:]), RAISES
        elif len(sides) == 2:
            for actual, other in (sides, sides[::-1]):
                if (expected := constant(other, known)) is not None:
                    yield node.line, actual, expected
                    break
        elif len(sides) == 1 and sides[0].kind != "compare":
            implied = next((value for end, value in IMPLIED.items() if node.callee.endswith(end)), TRUE)
            yield node.line, sides[0], (FALSE if sides[0].kind == "not" else implied,)


def rows(tree: Node, path: str, failed: bool) -> Iterator[Example]:
    """Tables of cases, in which the expected value comes last."""
    calls = frozenset(tree.names)
    for table in tree.all("list", "table"):
        for row in table.kids:
            cells: Iterable[Node] = row.kids[1:] if row.callee == "param" else row.kids
            if row.kind in ("list", "table", "pair") or row.callee == "param":
                values = [constant(cell.kid(1) if cell.kind == "pair" else cell, {}) for cell in cells]
                if len(values) > 1 and values[-1]:
                    inputs = tuple(part for value in values[:-1] for part in value or ())
                    yield Example(inputs, values[-1], calls, f"{path}:{row.line}", failed)
