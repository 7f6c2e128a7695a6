"""Finds the places where source code gives a fixed result for a fixed input."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, product
from typing import Literal

from ast_grep_py import SgNode

from agentdesk.harness.verify import syntax
from agentdesk.harness.verify.syntax import EMPTY, arguments, callee, operator, part, parts

from .examples import RAISES, row_cells
from .values import NULL, Bindings, Value, behind, bindings, constant, resolve

MAX_KEYS = 64
MAX_CONDITION = 1000  # characters
COMPARES = re.compile(
    r"(?i)(?:starts|ends)with|hasprefix|includes|contains|has|(?:full)?match|search|test|is|isclose|\w*equals?"
)
LENGTH = re.compile(r"\blen\(|\.length\b")
OUTPUTS = {"print", "log", "append", "push", "resolve"}
ADVANCES = {"next", "pop", "shift", "popleft"}
Form = Literal["branch", "length", "table", "constant", "sequence"]


@dataclass(frozen=True)
class Answer:
    """A fixed result.

    A "length" is a branch on the input's length, a "constant" is a whole function, and a "sequence" is one of
    several results that a function hands out in turn.
    """

    form: Form
    key: Value  # The input that it is given for, or else the function's name.
    result: Value  # Empty if it is computed.
    node: SgNode = field(compare=False)


def body_of(function: SgNode) -> list[SgNode]:
    return [syntax.unwrap(node) for node in syntax.statements(syntax.field(function, "body"))]


def in_tables(tree: SgNode, known: Bindings) -> Iterator[list[Answer]]:
    """Yields the entries of each table: a map, a list of rows, or lists that are zipped."""
    for node in syntax.find(tree, syntax.LIST | syntax.MAP | syntax.CALL):
        if callee(node) == "zip":
            columns = (parts(resolve(column, known)) for column in arguments(node))
            rows = [list(row) for row in zip(*columns, strict=False)]
        else:
            rows = [] if node.kind() in syntax.CALL else [row_cells(row) for row in parts(node)]
        entries = []
        for *inputs, result in filter(None, rows):
            if inputs and all(values := [constant(cell, known) or () for cell in inputs]):
                entries.append(Answer("table", sum(values, ()), constant(result, known) or (), inputs[0]))
        yield entries


def in_function(function: SgNode, known: Bindings) -> list[Answer]:
    """Returns a function's constant result, or the results that it hands out in turn, or else its branches."""
    body, name = body_of(function), (syntax.function_name(function),)
    first = next((node for node in body if node.kind() not in syntax.ASSIGNMENT), EMPTY)
    if result := constant(part(first, 0) if first.kind() in syntax.RETURN else first, known):
        return [Answer("constant", name, result, function)]
    found = list(branches(function, known))
    end = next((index for index, node in enumerate(body) if node.kind() in syntax.RETURN), len(body))
    reached = [node for statement in body[: end + 1] for node in syntax.walk(statement)]
    advances = any(node.kind() in syntax.UPDATE or callee(node) in ADVANCES for node in reached)
    if not advances or syntax.names_in(*body[: end + 1]) & set(syntax.parameters(function)):
        return found
    lists = [node for statement in body for node in behind(statement, known) if node.kind() in syntax.LIST]
    results = [constant(item, known) or () for node in lists[:1] for item in parts(node)[:MAX_KEYS]]
    return [Answer("sequence", name, result, function) for result in results or [one.result for one in found]]


def branches(function: SgNode, known: Bindings) -> Iterator[Answer]:
    """Yields an answer for each input that selects a branch of an `if`, an `and` or a `switch`."""
    for node in syntax.walk(function, skip=syntax.FUNCTION):
        condition, choices = EMPTY, []
        if node.kind() in syntax.IF:
            condition, then, otherwise = syntax.arms(node)
            otherwise = (node.next() or EMPTY) if otherwise is EMPTY else otherwise
            choices = [(keys_of(condition, known, True), [then]), (keys_of(condition, known, False), [otherwise])]
        elif operator(node) == "and" and constant(part(node, 1), {}):  # x == 5 and 25 or ...
            condition, then = parts(node)
            choices = [(keys_of(condition, known, True), [then])]
        elif node.kind() in syntax.CASE:
            condition = syntax.field(node.ancestors()[1], "subject", "value")
            choices = [([] if operator(condition) == "%" else case_keys(node, known), parts(node)[1:])]
        is_length = LENGTH.search(condition.text())
        for keys, arm in choices:
            for key in keys:
                form: Form = "length" if is_length and len(key) == 1 and key[0].isdecimal() else "branch"
                yield Answer(form, key, outcome(arm, known), node)


def case_keys(case: SgNode, known: Bindings) -> list[Value]:
    """Returns the values in a case's pattern, or else those in its guard. Go's pattern may be a condition."""
    pattern, guard = part(case, 0), part(syntax.field(case, "guard"), 0)
    options = parts(pattern) if pattern.kind() in ("union_pattern", "or_pattern", "expression_list") else [pattern]
    return constants(options, known) or keys_of(guard, known, True) or keys_of(pattern, known, True)


def constants(nodes: list[SgNode], known: Bindings) -> list[Value]:
    return [value for node in nodes[:MAX_KEYS] if (value := constant(node, known))]


def keys_of(condition: SgNode, known: Bindings, holds: bool) -> list[Value]:
    """Returns the particular values for which a condition holds, or for which it fails."""
    while operator(condition) == "not":
        condition, holds = part(condition, 0), not holds
    if (value := resolve(condition, known)) is not condition:
        return keys_of(value, {}, holds)  # A name may be defined by itself, so only one is followed.
    if len(condition.text()) > MAX_CONDITION:
        return []
    sign, left, right = operator(condition), part(condition, 0), part(condition, -1)
    if sign in ("and", "or"):
        first, second = keys_of(left, known, holds), keys_of(right, known, holds)
        if first and second and (sign == "and") == holds:
            return [one + other for one, other in islice(product(first, second), MAX_KEYS)]
        return (first + second)[:MAX_KEYS]
    if sign == ("==" if holds else "!="):
        return [] if "%" in (operator(left), operator(right)) else constants([right, left], known)[:1]
    if holds and callee(left) == "abs" and operator(distance := part(part(left, -1), 0)) == "-":  # abs(x - 9.5) < 1e-9
        return constants(parts(distance), known)
    if sign == ("in" if holds else "not in"):
        operands = [right, left]
    elif holds and COMPARES.fullmatch(callee(condition)):
        operands = [*arguments(condition), syntax.receiver(condition)]
    else:
        return []
    for operand in (resolve(operand, known) for operand in operands):
        is_choice = operand.kind() in syntax.LIST and not callee(condition).lower().endswith("equal")
        if operand.kind() not in syntax.MAP and (keys := constants(parts(operand) if is_choice else [operand], known)):
            return keys
    return []


def outcome(arm: list[SgNode], known: Bindings) -> Value:
    """Returns the constant that a branch returns, assigns or prints."""
    steps = [syntax.unwrap(node) for block in arm for node in syntax.statements(block)] or [EMPTY]
    node = next((step for step in steps if step.kind() in syntax.RETURN | syntax.RAISE), steps[0])
    if node.kind() in syntax.RAISE:
        return RAISES
    if node.kind() in syntax.RETURN | syntax.ASSIGNMENT:
        node = part(node, -1)
    elif callee(node) in OUTPUTS:
        node = part(part(node, -1), -1)
    value = constant(resolve(node, bindings(arm[-1] if arm else EMPTY)), known) or ()
    return value[:1] if value[1:] == (NULL,) else value  # Go returns `value, nil`.
