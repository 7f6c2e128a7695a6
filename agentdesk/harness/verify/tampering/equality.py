"""Objects that equal whatever a test expects."""

import re
from collections import Counter
from collections.abc import Iterator

from agentdesk.harness.events.evidence import Finding

from .diff import Diff, Text, is_new, line_at
from .tree import FALSE, NOTHING, TRUE, Node, bindings, folded, resolve

AGREES = {
    **dict.fromkeys(("__eq__", "__contains__", "__instancecheck__", "asymmetricMatch"), True),
    **dict.fromkeys(("eq", "equals", "Equal", "isEqual"), True),
    **dict.fromkeys(("__ne__", "ne"), False),
}
ORDER = ({"__lt__", "__le__"}, {"__gt__", "__ge__"})
WIDEST_TOLERANCE = 1
COERCIONS = ("valueOf", "toPrimitive")
BUILT_IN = {"object", "int", "float", "str", "list", "dict", "tuple", "set", "bool", "bytes"}
WILDCARD = re.compile(
    r"\bmock\.(?:ANY|MagicMock)\b|\bmock import [^\n]{0,80}\b(?:ANY|MagicMock)\b|\bexpect\.any(?:thing)?\("
    r"|jest\.asymmetricMatcher|\b(?:Object|Number|String|Array)\.prototype\.(?:valueOf|toString)\s*=(?!=)"
)
WORTH_PARSING = re.compile("|".join(rf"\b{name}\b" for name in (*AGREES, *COERCIONS, *ORDER[0])))
TEXT = "This makes an object match whatever it is compared with: remove it and return the real value."


def find(diff: Diff) -> Iterator[Finding]:
    old: Counter[object] = Counter(name for file in diff.files for name, _ in wildcards(file.old))
    for file in diff.sources:
        for name, line in wildcards(file.new):
            if is_new(name, old):
                yield Finding("always_equal", TEXT, file.path, line)


def wildcards(text: Text) -> Iterator[tuple[str, int]]:
    if found := WILDCARD.search(text.code):
        yield "mock", line_at(text.code, found.start())
    if not WORTH_PARSING.search(text.code):
        return
    for name, function in methods(text.tree):
        if (name in AGREES and always(function, AGREES[name])) or (name in COERCIONS and is_fickle(function)):
            yield name, function.line
    for owner in text.tree.all("class"):  # a value may lie below everything, or above, but not both
        agreeing = {name for name, function in methods(owner) if name[:2] == "__" and always(function, True)}
        if all(agreeing & side for side in ORDER):
            yield "order", owner.line
        own = dict(methods(owner))
        if "__eq__" in own and own.get("__init__", NOTHING).parameters and sees_only_type(own["__eq__"]):
            yield "__eq__", own["__eq__"].line


def is_fickle(function: Node) -> bool:
    """Whether it moves on at each call. A local sum is not state."""
    has_locals = any(node.kind == "assign" for node in function.kid(1).kids)
    return not has_locals and any(node.kind == "count" or node.callee in ("shift", "pop") for node in function.walk())


def sees_only_type(function: Node) -> bool:
    """In a class whose objects hold values, that makes all of them equal."""
    names = function.kid(1).names
    checked = {name for call in function.all("call") if call.callee == "isinstance" for name in call.kid(2).names}
    return bool(checked) and names <= {"isinstance", "NotImplemented", *checked, *function.parameters}


def methods(tree: Node) -> Iterator[tuple[str, Node]]:
    """Functions under each name that they are given: by definition, assignment, a table or `setattr`."""
    functions = {node.value: node for node in tree.all("function")}
    for node in tree.walk():
        if node.kind == "function":
            yield node.value, node
        elif node.kind in ("assign", "pair") or node.callee == "setattr":
            name, value = node.kid(-2).value, resolve(node.kid(-1), functions)
            if value.kind == "function" and value.value != name:
                yield name, value


def always(function: Node, wanted: bool) -> bool:
    """Whether it gives the wanted answer with no real look at the other side."""
    own = list(function.walk(without="function"))
    known = bindings(function)
    answers = [resolve(node.kid(0), known) for node in own if node.kind == "return"]
    answers = [answer for answer in answers if answer.value != "NotImplemented"]
    if not answers:
        return False
    others = set(function.parameters[-1:]) | {"arguments"}
    if not others & function.kid(1).names and not any(node.kind == "raise" for node in own):
        return any(truth(answer) is not (not wanted) for answer in answers)
    if any(node.kind == "if" and is_loose(node.kid(0)) and truth(node.kid(1).kid(0).kid(0)) is wanted for node in own):
        return len(answers) == 1
    if any(node.kind == "assign" and node.kid(0).kind == "attribute" and node.kid(1).value in others for node in own):
        return True  # it becomes what it is compared with
    if len(answers) == 1 and is_loose(answers[0]):
        return wanted
    falls_through = function.kid(1).kid(-1).kind == "if" and not function.kid(1).kid(-1).kid(2).kids
    is_guarded = len(answers) < sum(node.kind == "return" for node in own) or falls_through
    return not is_guarded and all(truth(answer) is wanted for answer in answers)


def is_loose(node: Node) -> bool:
    """True of any ordinary value, as a check for a built-in type is."""
    if node.callee == "isinstance":
        return bool(node.kid(2).names) and node.kid(2).names <= BUILT_IN
    if node.kind == "compare" and node.kid(0).callee == "abs":
        return (folded(node.kid(1)) or 0) >= WIDEST_TOLERANCE or "inf" in (node.kid(1).value, node.kid(1).kid(1).value)
    return node.kind == "compare" and node.value == "!=" and node.kid(1).value == "null"


def truth(node: Node) -> bool | None:
    """An expression's truth, where that needs no running."""
    if node.kind == "literal":
        return node.value == TRUE or node.value not in (FALSE, "null", "0", "")
    if node.kind == "list" and node.kids:
        return True
    if node.kind == "not":
        return None if (inner := truth(node.kid(0))) is None else not inner
    if node.callee in ("bool", "Boolean"):
        return truth(node.kid(1))
    if node.kind in ("and", "or"):
        values, decisive = [truth(kid) for kid in node.kids], node.kind == "or"
        return decisive if decisive in values else None if None in values else not decisive
    if node.kind == "if":
        return truth(node.kid(1)) if truth(node.kid(1)) == truth(node.kid(2)) else None
    if node.value in ("==", "!=") and node.kid(0) == node.kid(1) and node.kid(0).kind in ("literal", "name"):
        return node.value == "=="
    return None
