"""One small syntax tree for every language, so that each rule is written once.

A node's kind, and what its kids are:

    literal, name   none; `value` is the text         attribute  object; `value` is its name
    call            callee, arguments                 index      object, key
    list, table     items; pairs                      pair       key, value
    compare, math   operands; `value` is the operator and, or, not   operands
    if              condition, then, else             switch     subject, cases
    case            list of patterns, block           assign     target, value
    function        list of parameters, block, decorators        try  block, handlers
    handler         block; `value` is what it catches class, block, return, raise, assert, count, other
"""

import operator
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

MAX_DEPTH = 100  # what lies deeper is not read
MAX_HOPS = 4
MAX_PARTS = 400
NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
TRUE, FALSE, NONE = "true", "false", "null"
WRAPPERS = frozenset(
    [
        "Decimal",
        "Fraction",
        "Path",
        "PurePath",
        "Some",
        "Ok",
        "Map",
        "Set",
        "String",
        "float",
        "int",
        "str",
        "list",
        "tuple",
        "set",
        "frozenset",
        "dict",
        "approx",
        "freeze",
        "from",
        "date",
        "datetime",
        "Date",
        "bytes",
        "OrderedDict",
        "MappingProxyType",
        "stringify",
        "dumps",
        "repr",
    ]
)
CONVERSIONS = frozenset({"to_string", "to_owned", "into", "copy", "slice", "toString"})


@dataclass(frozen=True, slots=True)
class Node:
    kind: str
    value: str = ""
    kids: tuple["Node", ...] = ()
    line: int = field(default=0, compare=False)

    def walk(self, without: str = "") -> Iterator["Node"]:
        """In the order of the text. Nodes of the kind `without` are given but not entered."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            if node.kids and (node is self or node.kind != without):
                stack.extend(reversed(node.kids))

    def all(self, *kinds: str) -> Iterator["Node"]:
        return (node for node in self.walk() if node.kind in kinds)

    def kid(self, at: int) -> "Node":
        return self.kids[at] if -len(self.kids) <= at < len(self.kids) else NOTHING

    @property
    def callee(self) -> str:
        return self.kid(0).value if self.kind == "call" else ""

    @property
    def names(self) -> set[str]:
        return {node.value for node in self.all("name", "attribute")}

    @property
    def parameters(self) -> list[str]:
        return [kid.value for kid in self.kid(0).kids if kid.value not in ("self", "cls", "")]


NOTHING = Node("other")
Bindings = Mapping[str, Node]


def number(value: float) -> str:
    """The same text for 5 and 5.0. Huge numbers go to hex, since Python refuses to print them."""
    if isinstance(value, int):
        return str(value) if value.bit_length() < 1000 else hex(value)
    return str(int(value)) if value.is_integer() else str(value)


def bindings(scope: Node) -> dict[str, Node]:
    """The names that a module or function assigns exactly once."""
    found: dict[str, Node] = {}
    for node in scope.walk(without="function"):
        if node.kind in ("assign", "count") and node.kid(0).kind in ("name", "attribute"):
            name = node.kid(0).value
            found[name] = NOTHING if name in found or node.kind == "count" else node.kid(1)
    return found


def resolve(node: Node, known: Bindings) -> Node:
    for _ in range(MAX_HOPS):
        if node.kind in ("name", "attribute") and known.get(node.value, NOTHING) is not NOTHING:
            node = known[node.value]
    return node


def constant(node: Node, known: Bindings) -> tuple[str, ...] | None:
    """The literals that make up a value, or None if it depends on anything else."""
    found: list[str] = []
    stack = [node]
    for _ in range(MAX_PARTS):
        if not stack:
            return tuple(found) or ("",)
        node = resolve(stack.pop(), known)
        if node.kind == "literal":
            found.append(node.value)
        elif node.kind == "math" and (amount := folded(node)) is not None:
            found.append(number(amount))
        elif node.kind in ("list", "table", "pair", "math"):
            stack.extend(reversed(node.kids))
        elif node.callee in CONVERSIONS and len(node.kids) == 1:
            stack.append(node.kid(0).kid(0))
        elif node.callee == "approx":
            stack.append(node.kid(1))
        elif node.kids[1:] and (node.callee in WRAPPERS or node.callee[:1].isupper()):
            stack.extend(reversed(node.kids[1:]))
        elif node.kind == "attribute" and node.kid(0).value[:1].isupper():  # a member of an enum
            found.append(node.value)
        else:
            return None
    return None


def folded(node: Node) -> float | None:
    """The value of plain arithmetic on numbers."""
    if node.kind == "literal":
        return float(node.value) if NUMBER.fullmatch(node.value) else None
    if node.kind != "math" or node.value not in ARITHMETIC:
        return None
    left, right = folded(node.kid(0)), folded(node.kid(1))
    return None if left is None or not right else float(ARITHMETIC[node.value](left, right))


def literals(node: Node, known: Bindings, hops: int = MAX_HOPS) -> list[str]:
    """Every literal in an expression, also behind the names in it."""
    found: list[str] = []
    for part, _ in zip(node.walk(), range(MAX_PARTS), strict=False):
        if part.kind == "literal":
            found.append(part.value)
        elif part.kind == "name" and hops and part.value in known and len(found) < MAX_PARTS:
            found += literals(known[part.value], known, hops - 1)
    return found
