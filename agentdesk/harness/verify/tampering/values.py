"""Works out what an expression is worth without running it. A value is a tuple of the literals in it, as text."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from operator import add, mul, sub, truediv

from ast_grep_py import SgNode

from agentdesk.harness.verify import syntax
from agentdesk.harness.verify.syntax import EMPTY, arguments, callee, name_of, operator, part, parts

Value = tuple[str, ...]
Bindings = Mapping[str, SgNode]
TRUE, FALSE, NULL = "true", "false", "null"
MAX_HOPS = 4  # How many names are followed to reach a value.
MAX_PARTS = 400  # How many nodes of one value are read.
MAX_EXPRESSION = 200  # Longer expressions, in characters, are not evaluated.
NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
NUMERALS = syntax.kinds("number integer float int_literal integer_literal float_literal negative_literal")
KEYWORDS = syntax.kinds("true false boolean_literal null none undefined nil")
COMPOUND = syntax.LIST | syntax.MAP | syntax.PAIR | {"concatenated_string"}
ARITHMETIC = {"+": add, "-": sub, "*": mul, "/": truediv}
# These calls give their arguments, or their receiver, in another form.
CONSTRUCTOR = re.compile(r"[A-Z]\w*|float|int|str|bytes|list|tuple|(frozen)?set|dict|date(time)?|from|freeze|repr")
CONVERSION = re.compile(r"approx|stringify|dumps|to_string|to_owned|into|copy|slice|toString")


def bindings(scope: SgNode) -> dict[str, SgNode]:
    """Maps each name that a module or function assigns to its value, or to EMPTY if it has several."""
    found: dict[str, SgNode] = {}
    for node in syntax.find(scope, syntax.ASSIGNMENT | syntax.UPDATE, skip=syntax.FUNCTION):
        if name := name_of(part(node, 0)):
            is_variable = name in found or node.kind() in syntax.UPDATE
            found[name] = EMPTY if is_variable else syntax.field(node, "right", "value")
    return found


def resolve(node: SgNode, known: Bindings) -> SgNode:
    for _ in range(MAX_HOPS):
        if (value := known.get(name_of(node), EMPTY)) is EMPTY:
            break
        node = value
    return node


def behind(node: SgNode, known: Bindings) -> Iterator[SgNode]:
    """Yields the nodes of an expression, and those of the values of the names in it."""
    queue, seen = [node], set()
    for expression in islice(queue, MAX_PARTS):
        for found in islice(syntax.walk(expression), MAX_PARTS):
            yield found
            if found.kind() in syntax.NAME and (name := found.text()) in known and name not in seen:
                seen.add(name)
                queue.append(known[name])


def number(node: SgNode) -> float | None:
    """Evaluates a number, or plain arithmetic on numbers."""
    sign = operator(node)
    if (node.kind() not in NUMERALS and sign not in ARITHMETIC) or len(node.text()) > MAX_EXPRESSION:
        return None
    with suppress(ValueError, ArithmeticError):
        if not sign:
            text = node.text().lower().removesuffix("n")
            return int(text, 0) if re.fullmatch(r"-?[\d_]+|0[xob].*", text) else float(text)
        left, right = [0, *map(number, parts(node))][-2:]  # A sign before a number acts on 0.
        return None if left is None or right is None else ARITHMETIC[sign](left, right)
    return None


def literal(node: SgNode) -> str | None:
    """Returns a literal as text that is the same in every language, and for 5 and 5.0."""
    if node.kind() in syntax.STRING:
        return None if syntax.names_in(node) else syntax.unquote(node)
    if is_field_name(node):
        return node.text()
    if node.kind() in KEYWORDS:
        return node.text().lower() if node.text().lower() in (TRUE, FALSE) else NULL
    return None if (amount := number(node)) is None else str(amount).removesuffix(".0")


def is_field_name(name: SgNode) -> bool:
    """Says whether a name is the `a` of JavaScript's or Go's `{a: 1}`."""
    parent = (name.kind() in syntax.NAME and name.parent()) or EMPTY
    if name.kind() == "property_identifier":
        return parent.kind() == "pair"
    return parent.kind() == "literal_element" and (parent.next() or EMPTY).kind() == ":"


def constant(node: SgNode, known: Bindings) -> Value | None:
    """Returns the literals that make up a value, or None if it depends on anything else."""
    found: list[str] = []
    stack = [node]
    for _ in range(MAX_PARTS):
        if not stack:
            return tuple(found) or ("",)
        node = stack.pop()
        node = node if is_field_name(node) else resolve(node, known)
        if (text := literal(node)) is not None:
            found.append(text)
        elif node.kind() in COMPOUND or operator(node) in ARITHMETIC:
            stack += parts(node)[::-1]
        elif CONVERSION.fullmatch(callee(node)):
            stack += arguments(node)[:1] or [syntax.receiver(node)]
        elif CONSTRUCTOR.fullmatch(callee(node)) and arguments(node):
            stack += arguments(node)[::-1]
        elif node.kind() in syntax.MEMBER and name_of(part(node, 0))[:1].isupper():  # A member of an enum.
            found.append(name_of(node))
        else:
            return None
    return None


def truth(node: SgNode) -> bool | None:
    """Says whether an expression is always true or always false. None means that it depends."""
    if (text := literal(node)) is not None:
        return text not in (FALSE, NULL, "0", "")
    if len(node.text()) > MAX_EXPRESSION:
        return None
    sign, operands = operator(node), parts(node)
    if node.kind() in syntax.LIST and operands:
        return True
    if callee(node) in ("bool", "Boolean") and arguments(node):
        return truth(arguments(node)[0])
    if sign == "not":
        return None if (inner := truth(operands[0])) is None else not inner
    if sign in ("and", "or"):
        truths, decisive = set(map(truth, operands)), sign == "or"
        return decisive if decisive in truths else None if None in truths else not decisive
    if node.kind() in syntax.IF:
        truths = set(map(truth, syntax.arms(node)[1:]))
        return truths.pop() if len(truths) == 1 else None
    if sign in ("==", "!=") and operands[0].text() == operands[-1].text():
        return None if syntax.find(node, syntax.CALL | syntax.MEMBER | syntax.INDEX) else sign == "=="
    return None
