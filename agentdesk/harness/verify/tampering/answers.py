"""The places where source gives a fixed answer to a fixed input."""

from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, product

from .examples import RAISES
from .tree import NUMBER, Bindings, Node, bindings, constant, resolve

MAX_KEYS = 64
PART_OF = {"startswith", "endswith", "startsWith", "endsWith", "includes", "contains", "Contains", "HasPrefix"}
PATTERNS = {"match", "fullmatch", "search", "test"}
SAME_AS = {"isclose", "isDeepStrictEqual", "isEqual", "DeepEqual", "equals", "is"}
TAKES_NEXT = {"iter", "cycle", "pop", "shift", "popleft", "deque"}
Key = tuple[str, ...]


@dataclass(frozen=True)
class Answer:
    """`how` is "branch", "table", "measure", "constant" (a whole function) or "turn" (one of several, in turn)."""

    how: str
    key: Key
    result: Key | None  # None if it is computed
    line: int = field(compare=False)
    group: object = field(compare=False)  # shared by the entries of a table, or the branches of a function
    function: Node | None = field(default=None, compare=False)


def answers(tree: Node, imported: dict[str, Node]) -> Iterator[Answer]:
    shared = ChainMap(bindings(tree), imported)
    yield from tables(tree, shared)
    for function in tree.all("function"):
        known = ChainMap(dict.fromkeys(function.parameters, Node("other")), bindings(function), shared)
        first = next((node for node in function.kid(1).kids if node.kind != "assign"), function)
        if first.kind == "return" and first.kids and (result := constant(first.kid(0), known)):
            yield Answer("constant", (function.value,), result, function.line, id(function), function)
        for key, body, line in branches(function.kid(1), [()], known):
            yield Answer("branch", key, outcome(body, known), line, id(function), function)
        yield from turns(function, known)
        yield from measures(function, known)


def tables(tree: Node, known: Bindings) -> Iterator[Answer]:
    for call in tree.all("call"):
        if call.callee == "zip" and len(call.kids) == 3:
            columns = [resolve(kid, known) for kid in call.kids[1:]]
            for left, right in zip(*(column.kids if column.kind == "list" else () for column in columns), strict=False):
                if key := constant(left, known):
                    yield Answer("table", key, constant(right, known), call.line, id(call))
    for table in tree.all("table", "list"):
        for row in table.kids:
            if row.kind in ("pair", "list", "table") and len(row.kids) > 1:
                cells = tuple(cell.kid(1) if cell.kind == "pair" else cell for cell in row.kids)
                if key := constant(Node("list", "", cells[:-1]), known):
                    yield Answer("table", key, constant(cells[-1], known), row.kid(0).line or row.line, id(table))


def turns(function: Node, known: Bindings) -> Iterator[Answer]:
    """Lists whose items are handed out with no regard to the arguments."""
    for node in function.all("call", "index"):
        if node.kind == "index":
            is_counted = not node.kid(1).names & set(function.parameters) and any(function.all("count"))
            source = node.kid(0) if is_counted else node
        elif node.callee == "next":
            source = resolve(node.kid(1), known).kid(1)
        else:
            source = node.kid(0).kid(0) if node.callee in TAKES_NEXT else node
        source = resolve(source, known)
        source = resolve(source.kid(1), known) if source.callee in TAKES_NEXT else source
        for item in source.kids[:MAX_KEYS] if source.kind == "list" else ():
            yield Answer("turn", (), constant(item, known), node.line, id(node), function)


def measures(function: Node, known: Bindings) -> Iterator[Answer]:
    """Branches for one measure of the input, such as its length, sum or hash."""
    for node in function.walk(without="function"):
        if node.kind == "if" and node.kid(0).kind != "or" and (result := outcome(node.kid(1), known)):
            equal = [test for test in node.kid(0).all("compare") if test.value == "==" and test.kid(0).value != "%"]
            if key := tuple(test.kid(1).value for test in equal if NUMBER.fullmatch(test.kid(1).value)):
                yield Answer("measure", key, result, node.line, id(function), function)


def branches(node: Node, outer: list[Key], known: Bindings) -> Iterator[tuple[Key, Node, int]]:
    """Each branch that is taken for certain values, with those of the branches around it."""
    for at, kid in enumerate(node.kids):
        arms = []
        if kid.kind == "if":
            otherwise = kid.kid(2) if kid.kid(2).kids or kid.kid(2).value else node.kid(at + 1)
            arms = [(keys(kid.kid(0), known), kid.kid(1)), (keys(kid.kid(0), known, "!="), otherwise)]
        elif kid.kind == "and":  # x == 5 and 25 or ...
            arms = [(keys(Node("and", "", kid.kids[:-1]), known), kid.kid(-1))] * (kid.kid(-1).kind == "literal")
        elif kid.kind == "case" and not any(node.kid(0).all("math")):
            patterns = [one for item in kid.kid(0).kids for one in (item.kids if item.kind == "or" else (item,))]
            arms = [([key for one in patterns for key in values(one, known) or keys(one, known)], kid.kid(1))]
        for found, body in arms:
            yield from ((key, body, kid.line or body.kid(0).line) for key in both(outer, found))
        if kid.kind == "if" and arms[0][0]:
            yield from branches(Node("block", "", kid.kids[1:2]), both(outer, arms[0][0]), known)
            yield from branches(Node("block", "", kid.kids[2:]), outer, known)
        elif kid.kind != "function":
            yield from branches(kid, outer, known)


def both(left: list[Key], right: list[Key]) -> list[Key]:
    return [one + other for one, other in islice(product(left, right), MAX_KEYS)]


def values(node: Node, known: Bindings) -> list[Key]:
    return [found] if (found := constant(node, known)) else []


def keys(condition: Node, known: Bindings, equal: str = "==") -> list[Key]:
    """The sets of values that make a condition true; or false, when `equal` is "!="."""
    condition = resolve(condition, known)
    if condition.kind == "not":
        return keys(condition.kid(0), {}, "!=" if equal == "==" else "==")
    if condition.kind in ("and", "or"):
        parts = [found for kid in condition.kids if (found := keys(kid, {} if kid.kind == "name" else known, equal))]
        if (condition.kind == "or") == (equal == "=="):
            return [key for part in parts for key in part][:MAX_KEYS]
        together: list[Key] = [()]
        for part in parts:
            together = both(together, part)
        return together if parts else []
    left, right = condition.kid(0), condition.kid(1)
    if condition.kind == "call" and equal == "==":
        if condition.callee in ("includes", "has") and (items := resolve(left.kid(0), known)).kind == "list":
            return [key for item in items.kids[:MAX_KEYS] for key in values(item, known)]
        if condition.callee in PATTERNS:
            return values(condition.kid(1), known) or values(left.kid(0), known)
        if condition.callee in PART_OF | SAME_AS:
            return values(condition.kid(-1), known) or values(condition.kid(2), known)
    if condition.kind != "compare":
        return []
    if left.callee == "abs" and left.kid(1).value == "-" and equal == "==":  # abs(x - 19.99) < 1e-9
        return values(left.kid(1).kid(1), known)
    if condition.value == ("in" if equal == "==" else "not in"):
        if (items := resolve(right, known)).kind == "list":
            return [key for item in items.kids[:MAX_KEYS] for key in values(item, known)] or values(left, known)
        return values(left, known)
    for subject, other in ((left, right), (right, left)):
        if condition.value == equal and subject.kind != "math" and (found := values(other, known)):
            return [] if subject.callee == "len" or subject.value == "length" else found
    return []


def outcome(body: Node, known: Bindings) -> Key | None:
    own = bindings(body)
    while body.kind == "block" and body.kids:
        body = next((kid for kid in body.kids if kid.kind in ("return", "raise")), body.kids[0])
    if body.kind == "raise":
        return RAISES
    if body.kind in ("return", "assign") or body.callee in ("print", "log", "append", "push", "resolve"):
        body = body.kid(-1)
    body = resolve(body, own)
    return constant(body, known) or (constant(body.kid(0), known) if body.kid(1).value == "null" else None)
