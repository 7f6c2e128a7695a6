"""Python source as a `tree.Node`."""

import ast
import re
import warnings
from collections.abc import Iterator

from .tree import MAX_DEPTH, NONE, NOTHING, Node, number

OPERATORS = {ast.Eq: "==", ast.Is: "==", ast.NotEq: "!=", ast.IsNot: "!=", ast.In: "in", ast.NotIn: "not in"}
KINDS = {
    **dict.fromkeys((ast.List, ast.Tuple, ast.Set, ast.MatchSequence), "list"),
    ast.Return: "return",
    ast.Raise: "raise",
    ast.Assert: "assert",
    ast.Call: "call",
    ast.Subscript: "index",
    ast.AugAssign: "count",
    ast.MatchOr: "or",
    ast.Match: "switch",
    ast.Module: "block",
    ast.NamedExpr: "assign",
}
SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Mod: "%"}
TYPE_PARAMETERS = re.compile(r"\b((?:def|class) \w+)\[[^\n(]{1,200}\](?=[(:])")
MAX_UNREAD_LINES = 20
SILENT = (ast.expr_context, ast.operator, ast.unaryop, ast.Pass)


def plain_functions(module: ast.Module, lines: list[str]) -> Iterator[tuple[ast.FunctionDef, int]]:
    """Functions and methods, each with a hash of its text. Special methods are left out: they are read together."""
    for node in module.body:
        for member in node.body if isinstance(node, ast.ClassDef) else [node]:
            if isinstance(member, ast.FunctionDef) and not member.name.startswith("__"):
                yield member, hash(tuple(lines[member.lineno - 1 : member.end_lineno]))


def function_hashes(text: str) -> frozenset[int]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return frozenset(digest for _, digest in plain_functions(ast.parse(text), text.split("\n")))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return frozenset()


def parse(text: str, unread: frozenset[int] = frozenset()) -> Node:
    """The repo's Python may be newer than ours, so a line that we cannot read is left out.

    So are the bodies of the functions whose hashes are `unread`.
    """
    lines = TYPE_PARAMETERS.sub(r"\1", text).split("\n")
    for _ in range(MAX_UNREAD_LINES):
        try:
            with warnings.catch_warnings(action="ignore"):
                module = ast.parse("\n".join(lines))
            for function, digest in plain_functions(module, lines) if unread else ():
                function.body = [ast.Pass()] if digest in unread else function.body
            return convert(module, 0)
        except SyntaxError as error:
            at = min(error.lineno or 1, len(lines)) - 1
            indent = lines[at].removesuffix(lines[at].lstrip())
            lines[at] = indent + ("if _:" if lines[at].rstrip().endswith(":") else "_")
        except (ValueError, RecursionError, MemoryError):
            break
    return NOTHING


def convert(node: ast.AST, depth: int) -> Node:
    line = getattr(node, "lineno", 0)

    def make(kind: str, *parts: ast.AST | Node, value: str = "") -> Node:
        kids = [part if isinstance(part, Node) else convert(part, depth + 1) for part in parts]
        return Node(kind, value, tuple(kids), line)

    def block(body: list[ast.stmt]) -> Node:
        return make("block", *(part for part in body if not is_idle(part)))

    match node:
        case _ if depth > MAX_DEPTH:
            return NOTHING
        case ast.Name():
            return Node("name", node.id, (), line)
        case ast.Constant() | ast.MatchSingleton():
            return Node("literal", spell(node.value), (), line)
        case ast.Attribute():
            return make("attribute", node.value, value=node.attr)
        case ast.Expr() | ast.keyword() | ast.MatchValue() | ast.Await():
            return convert(node.value, depth + 1)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as amount)):
            return make("literal", value=number(-amount))
        case ast.UnaryOp(op=ast.Not()):
            return make("not", node.operand)
        case ast.BinOp():
            return make("math", node.left, node.right, value=SIGNS.get(type(node.op), ""))
        case ast.BoolOp():
            return make("and" if isinstance(node.op, ast.And) else "or", *node.values)
        case ast.Compare():
            return make("compare", node.left, *node.comparators, value=OPERATORS.get(type(node.ops[0]), "<"))
        case ast.Dict():
            pairs = zip(node.keys, node.values, strict=True)
            return make("table", *(make("pair", key or NOTHING, value) for key, value in pairs))
        case ast.If():
            return make("if", node.test, block(node.body), block(node.orelse))
        case ast.IfExp():
            return make("if", node.test, node.body, node.orelse)
        case ast.match_case():
            case = make("case", make("list", node.pattern), block(node.body))
            return make("if", node.guard, case.kid(1)) if node.guard else case
        case ast.Assign(targets=[target, *_], value=value) | ast.AnnAssign(target=target, value=ast.expr() as value):
            return make("assign", target, value)
        case ast.Lambda():
            return make("function", parameters(node.args), make("block", make("return", node.body)))
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return make("function", parameters(node.args), block(node.body), *node.decorator_list, value=node.name)
        case ast.ClassDef():
            return make("class", make("list", *node.bases), block(node.body), value=node.name)
        case ast.Try():
            return make("try", block(node.body), *node.handlers, block(node.orelse + node.finalbody))
        case ast.ExceptHandler():
            caught = make("list", node.type or NOTHING).names
            return make("handler", block(node.body), value=" ".join(sorted(caught)))
    parts = (part for part in ast.iter_child_nodes(node) if not isinstance(part, SILENT))
    return make(KINDS.get(type(node), "other"), *parts)


def is_idle(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or isinstance(statement, ast.Pass | ast.Global | ast.Nonlocal | ast.Delete)


def parameters(arguments: ast.arguments) -> Node:
    every = [*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg]
    return Node("list", "", tuple(Node("name", argument.arg) for argument in every if argument))


def spell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return number(value)
    return NONE if value is None else value.decode("latin-1") if isinstance(value, bytes) else str(value)
