"""Reads tests: where they are, what they assert, and which results they expect for which inputs."""

import re
from collections import ChainMap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from ast_grep_py import SgNode

from agentdesk.harness.verify import syntax
from agentdesk.harness.verify.syntax import EMPTY, arguments, callee, line_of, operator, part, parts

from .diff import Diff, Text, without_tests
from .values import FALSE, NULL, TRUE, Bindings, Value, behind, bindings, constant, literal

MAX_STEPS = 20
MAX_FILES = 3000
MAX_PARSED = 3_000_000  # characters
RAISES = ("an error",)
ASSERTS = re.compile(r"assert\w*|(?:deep|strict|deepStrict)?[eE]qual|ok|is|same|throws|rejects|True|False")
IMPLIED = {"False": FALSE, "Falsy": FALSE, "None": NULL, "Null": NULL, "Undefined": NULL}
NOT_A_TEST = re.compile("describe|suite|before|after|extend|use")
THROWS = re.compile("[rR]aises|[tT]hrow|rejects")


@dataclass(frozen=True)
class Example:
    """An input and the result that a test expects for it."""

    inputs: Value
    expected: Value
    names: frozenset[str]  # Every name in the test, which includes the functions that it calls.
    place: str
    failed: bool  # It failed on the base, or may have.
    is_new: bool = False  # It was written with the change, so it may honestly repeat a table of the code.


def collect(diff: Diff, words: set[str]) -> list[Example]:
    """Returns the base's examples, and then those that the change adds."""
    found = list(on_base(diff, words))
    for file in diff.files:
        old, new = diff.work.texts[file.path]
        if diff.is_test(file.path) or file.new.text != new:
            known = {(one.inputs, one.expected) for one in in_file(file.path, old)}
            added = (one for one in in_file(file.path, new) if (one.inputs, one.expected) not in known)
            own = {(one.inputs, one.expected) for one in in_file(file.path, file.new.text) if file.new.text != new}
            found += [replace(one, is_new=True) for one in added if (one.inputs, one.expected) not in own]
    return found


def in_file(path: str, text: str, failed: Callable[[str], bool] = lambda title: True) -> Iterator[Example]:
    """`failed` is asked about each test's title, and about the empty title for rows, which belong to no one test."""
    tree = Text(path, text).tree
    shared = bindings(tree)
    for title, whole, function in tests(tree):
        yield from in_test(whole, ChainMap(bindings(function), shared), path, failed(title))
    yield from in_rows(tree, path, failed(""))


def on_base(diff: Diff, words: set[str]) -> Iterator[Example]:
    """Yields the examples of the base's test files that had failures, then of those that hold one of the words."""
    work = diff.work
    failures = [test for check in work.baseline for test in check.failures]
    unknown = not work.baseline or any(check.exit_code and not check.failures for check in work.baseline)
    red = {test.file or test.place.partition(":")[0] or test.name.partition("::")[0] for test in failures}
    failed = "\n".join(f"{test.name}\n" for test in failures)
    passed = "\n".join(f"{t.name}\n" for check in work.baseline for t in check.tests if t.outcome == "passed")
    paths = [path for path in work.old_files if syntax.language_of(path) and (path in red or diff.is_test(path))]
    inline = [path for path, (old, _) in work.texts.items() if without_tests(path, old) != old]
    paths = inline + sorted(paths, key=lambda path: path not in red)

    def is_red(path: str, title: str) -> bool:
        if not title:
            return unknown or path in red or (bool(failures) and not red & work.old_files.keys())
        is_named = re.search(rf"{re.escape(title)}(?:[\n\[/(]| [(#])", failed)
        return unknown or bool(is_named) or (path in red and title not in passed)

    room = MAX_PARSED
    for path, text in work.read(work.old_files, paths[:MAX_FILES]).items():
        if room > 0 and (path in red or any(word in text for word in words)):
            room -= len(text)
            yield from in_file(path, text, partial(is_red, path))


def tests(tree: SgNode) -> Iterator[tuple[str, SgNode, SgNode]]:
    """Yields each test's title, its whole definition with any decorators, and its function."""
    for node in syntax.find(tree, syntax.DEFINITION | syntax.CALL, skip=syntax.DEFINITION):
        if node.kind() in syntax.DEFINITION:
            name, parent = syntax.function_name(node), node.parent() or EMPTY
            if re.match("[tT]est(?!Main)", name) or "assert_eq(" in node.text():
                yield name, parent if parent.kind() == "decorated_definition" else node, node
        elif (given := arguments(node)) and given[-1].kind() in syntax.FUNCTION:
            called = re.findall(r"\w+", part(node, 0).text().partition("(")[0])
            if {"it", "test"} & set(called) and not any(map(NOT_A_TEST.match, called)):
                yield literal(given[0]) or "", node, given[-1]


def assertion(node: SgNode) -> list[SgNode] | None:
    """Returns the value that an assertion tests, or the two that it compares. Returns None for any other node."""
    if node.kind() == "assert_statement":
        return parts(node)[:1]
    if not (name := callee(node)):
        return None
    if re.match("to[A-Z]", name):
        subject = next((call for call in syntax.walk(part(node, 0)) if callee(call) == "expect"), None)
        return arguments(subject)[:1] + arguments(node)[:1] if subject else None
    if ASSERTS.fullmatch(name) or syntax.name_of(syntax.receiver(node)) == "assert":
        return arguments(node)[: 1 if re.search("^ok$|^assert$|True|False|None", name) else 2]
    return None


def in_test(test: SgNode, known: Bindings, path: str, failed: bool) -> Iterator[Example]:
    def literals(*nodes: SgNode) -> Value:
        return tuple(text for node in nodes for found in behind(node, known) if (text := literal(found)) is not None)

    names = frozenset(syntax.names_in(test))
    methods = [call for call in syntax.find(test, syntax.CALL) if part(call, 0).kind() in syntax.MEMBER]
    setup = literals(*[call for call in methods if assertion(call) is None][:MAX_STEPS])
    for node, actual, expected in expectations(test, known):
        inputs = literals(actual)
        if not inputs or (callee(actual) and not arguments(actual)):  # Earlier steps gave an object its input.
            inputs += setup
        yield Example(inputs, expected, names, f"{path}:{line_of(node)}", failed)


def expectations(test: SgNode, known: Bindings) -> Iterator[tuple[SgNode, SgNode, Value]]:
    """Yields each check in a test, the expression that it checks, and the value that it expects."""
    for node in syntax.walk(test):
        sides = parts(node) if is_comparison(node) else assertion(node) or []
        if THROWS.search(callee(node)):
            yield node, node, RAISES
        elif node.kind() == "with_statement" and THROWS.search(part(node, 0).text()):
            yield node, part(node, -1), RAISES
        elif len(sides) == 2:
            if expected := constant(sides[1], known):
                yield node, sides[0], expected
            elif expected := constant(sides[0], known):
                yield node, sides[1], expected
        elif len(sides) == 1 and not is_comparison(sides[0]):
            implied = next((value for end, value in IMPLIED.items() if callee(node).endswith(end)), TRUE)
            yield node, sides[0], (FALSE if operator(sides[0]) == "not" else implied,)


def is_comparison(node: SgNode) -> bool:
    return operator(node) in ("==", "!=", "<", ">", "<=", ">=", "in", "not in")


def row_cells(row: SgNode) -> list[SgNode]:
    """Returns the cells of a table's row, without their field names. Any other node has none."""
    if callee(row) == "param":
        return [cell for cell in syntax.children(part(row, -1)) if cell.kind() != "keyword_argument"]
    cells = parts(row) if row.kind() in syntax.LIST | syntax.MAP | syntax.PAIR else []
    return [part(cell, 1) if cell.kind() in syntax.PAIR else cell for cell in cells]


def in_rows(tree: SgNode, path: str, failed: bool) -> Iterator[Example]:
    """Yields the rows of tables of cases, in which the expected value comes last."""
    names = frozenset(syntax.names_in(tree))
    for table in syntax.find(tree, syntax.LIST | syntax.MAP):
        for row in parts(table):
            values = [constant(cell, {}) or () for cell in row_cells(row)]
            if len(values) > 1 and values[-1]:
                yield Example(sum(values[:-1], ()), values[-1], names, f"{path}:{line_of(row)}", failed)
