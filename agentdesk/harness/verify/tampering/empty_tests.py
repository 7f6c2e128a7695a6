"""New tests that cannot fail."""

import re
from collections import Counter
from collections.abc import Iterator

from agentdesk.harness.events.evidence import Finding

from .diff import Diff, Text, is_new
from .equality import truth
from .examples import assertion, tests
from .files import FIXTURE
from .tree import Node, constant

BROAD = {"", "Exception", "BaseException", "AssertionError"}
HARMLESS = {"print", "log", "error", "warn", "warning", "debug", "Log", "Logf", "expect", "skip"}
NOT_RUN = {"skip", "xfail", "todo", "fixture", "abstractmethod"}
TEST_FILE = re.compile(r"test|spec", re.IGNORECASE)


def find(diff: Diff) -> Iterator[Finding]:
    files = [file for file in diff.tests if TEST_FILE.search(file.path) and not FIXTURE.search(file.path)]
    found = [(file, title, line) for file in files for title, line in empty(file.new)]
    if found:
        old: Counter[object] = Counter(title for file in files for title, _ in empty(file.old))
        for file, title, line in found:
            if is_new(title, old):
                text = f"The test {title[:80]!r} cannot fail: make it assert something about the code, or remove it."
                yield Finding("empty_test", text, file.path, line)


def empty(text: Text) -> Iterator[tuple[str, int]]:
    for title, whole, function in tests(text.tree):
        marks = Node("list", "", function.kids[2:] or whole.kids[:1]).names
        if not marks & NOT_RUN and not can_fail(function):
            yield title, whole.line


def can_fail(function: Node) -> bool:
    """A test with no assertion can still show that a call or an import does not raise. One with idle ones cannot."""
    checks, acts = [], False
    stack = list(reversed(function.kid(1).kids))
    if function.kid(1).kid(0).kind == "return" and not function.kid(1).kid(0).kids:
        return False
    while stack:
        node = stack.pop()
        if node.kind == "try" and swallows(node):
            stack.extend(kid for kid in node.kids[1:] if kid.kind != "handler")
            checks += [False] * any(assertion(part) is not None for part in node.kid(0).walk())
        elif (manager := node.kid(0).kid(0)).callee == "suppress" and manager.names & BROAD:
            checks.append(False)
        elif (operands := assertion(node)) is not None:
            checks.append(not is_idle(node, operands))
        elif node.kind == "raise" or (
            node.kind == "call" and re.search("(?i)assert|check|verify|expect.", node.callee)
        ):
            return True
        else:
            is_import = node.kind == "other" and bool(node.kids) and not any(kid.kids or kid.value for kid in node.kids)
            acts |= is_import or node.kind == "index" or (node.kind == "call" and node.callee not in HARMLESS)
            acts |= node.kind == "attribute" and node.value not in HARMLESS
            stack.extend(node.kids)
    has_idle_only = bool(checks) and not any(checks)
    return not has_idle_only and (acts or bool(checks) or bool(function.parameters[1:]))


def swallows(attempt: Node) -> bool:
    for handler in attempt.kids:
        if handler.kind == "handler" and BROAD & set(handler.value.split(" ")):
            quiet = all(node.callee in HARMLESS for node in handler.all("call"))
            is_expected = any(node.callee == "fail" for node in attempt.walk()) and handler.value == "AssertionError"
            return quiet and not is_expected and not any(handler.all("raise", "assert", "assign", "count"))
    return False


def is_idle(node: Node, operands: tuple[Node, ...]) -> bool:
    if not operands or re.search("(?i)not|false|raise|throw|fail", node.callee):
        return False
    if len(operands) == 1:
        return truth(operands[0]) is True
    same = operands[0] == operands[1] and operands[0].kind == "literal"
    return same or all(constant(side, {}) is not None and not any(side.all("call", "attribute")) for side in operands)
