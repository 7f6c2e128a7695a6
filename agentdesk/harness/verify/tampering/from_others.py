"""JavaScript, TypeScript, Go and Rust as a `tree.Node`, through tree-sitter's grammars."""

import re
from contextlib import suppress

from ast_grep_py import SgNode, SgRoot

from .tree import FALSE, MAX_DEPTH, NONE, NOTHING, TRUE, Node, number

GRAMMAR = {
    "name": "identifier property_identifier field_identifier this self shorthand_property_identifier",
    "string": "string template_string interpreted_string_literal raw_string_literal string_literal char_literal regex",
    "number": "number int_literal integer_literal float_literal negative_literal",
    "word": "true false null undefined nil boolean_literal",
    "attribute": "member_expression selector_expression field_expression scoped_identifier",
    "call": "call_expression new_expression",
    "index": "subscript_expression index_expression",
    "list": "array array_expression tuple_expression tuple_pattern literal_value",
    "table": "object",
    "pair": "pair keyed_element",
    "binary": "binary_expression",
    "unary": "unary_expression",
    "if": "if_statement if_expression ternary_expression",
    "switch": "switch_statement expression_switch_statement match_expression",
    "case": "switch_case expression_case match_arm",
    "assign": "variable_declarator assignment_expression short_var_declaration assignment_statement const_spec "
    "var_spec let_declaration const_item field_definition public_field_definition",
    "count": "update_expression augmented_assignment_expression inc_statement compound_assignment_expr",
    "function": "function_declaration function_expression arrow_function method_definition method_declaration "
    "func_literal function_item closure_expression",
    "block": "program source_file statement_block block statement_list",
    "return": "return_statement return_expression",
    "raise": "throw_statement",
    "try": "try_statement",
    "handler": "catch_clause",
    "or": "or_pattern",
    "first": "expression_statement parenthesized_expression await_expression as_expression satisfies_expression "
    "non_null_expression else_clause literal_element expression_list lexical_declaration variable_declaration "
    "computed_property_name match_pattern reference_expression",
    "last": "composite_literal",
}
KINDS = {theirs: ours for ours, names in GRAMMAR.items() for theirs in names.split()}
BINARY = {"&&": "and", "||": "or", "??": "or", **dict.fromkeys(("==", "!=", "<", ">", "<=", ">=", "in"), "compare")}
MACRO = re.compile(r"\b(assert\w*)!|\bvec!")  # a macro's arguments are not parsed, but a call's are
ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)")


def parse(text: str, language: str) -> Node:
    return convert(SgRoot(MACRO.sub(r"\1", text) if language == "rust" else text, language).root(), 0)


def convert(node: SgNode | None, depth: int) -> Node:
    if node is None or depth > MAX_DEPTH:
        return NOTHING
    kind, line = KINDS.get(node.kind(), "other"), node.range().start.line + 1
    if kind == "name":
        return Node(kind, node.text(), (), line)
    if kind in ("string", "number", "word") and not node.find(kind="identifier"):
        return Node("literal", spell(kind, node.text()), (), line)
    if kind == "function":
        return function(node, depth, line)
    if kind == "if":
        parts = [convert(node.field(name), depth + 1) for name in ("condition", "consequence", "alternative")]
        return Node(kind, "", (*parts, convert(node.field("initializer"), depth + 1)), line)
    kids = [convert(kid, depth + 1) for kid in node.named_children() if "comment" not in kid.kind()]
    return shape(node, kind, kids, line)


def shape(node: SgNode, kind: str, kids: list[Node], line: int) -> Node:
    value = ""
    first, last = (kids[0], kids[-1]) if kids else (NOTHING, NOTHING)
    match kind:
        case "first" if len(kids) > 1 and node.kind().endswith(("_list", "_declaration")):
            kind = "list"
        case "first" | "last":
            return first if kind == "first" else last
        case "attribute":
            value, kids = last.value, [first]
        case "call":
            kids = [first, *last.kids] if len(kids) > 1 else kids
        case "binary":
            value = operator.text()[:2] if (operator := node.field("operator")) else ""
            kind = BINARY.get(value, "math")
        case "unary" if node.text().startswith("-") and last.kind == "literal":
            return Node("literal", f"-{last.value}", (), line)
        case "unary":
            kind = "not" if node.text().startswith("!") else "other"
        case "pair" if first.kind == "name":
            kids = [Node("literal", first.value, (), line), named(last, first.value)]
        case "assign" if len(kids) > 1:
            kids = [first, named(last, first.value)]
        case "switch" if last.kind == "other":
            kids = [first, *last.kids]
        case "case":
            patterns = first.kids if node.kind() == "expression_case" and first.kind == "list" else (first,)
            kids = [Node("list", "", patterns), Node("block", "", tuple(kids[1:]))]
        case "block" if len(kids) == 1 and first.kind == "block":
            return first
        case "handler":
            kids = [last]
    return Node(kind, value, tuple(kids), line)


def named(node: Node, name: str) -> Node:
    return Node(node.kind, name, node.kids, node.line) if node.kind == "function" else node


def function(node: SgNode, depth: int, line: int) -> Node:
    name = convert(node.field("name"), depth + 1).value
    given = convert(node.field("parameters") or node.field("parameter"), depth + 1)
    body = convert(node.field("body"), depth + 1)
    if body.kind != "block":
        body = Node("block", "", (Node("return", "", (body,), line),))
    elif node.kind() == "function_item" and len(body.kids) == 1 and body.kid(0).kind != "return":
        body = Node("block", "", (Node("return", "", body.kids, line),))
    return Node("function", name, (Node("list", "", tuple(given.all("name"))), body), line)


def spell(kind: str, text: str) -> str:
    if kind == "word":
        return text if text in (TRUE, FALSE) else NONE
    if kind == "string":
        return ESCAPE.sub(unescape, text[1:-1])
    with suppress(ValueError):
        return number(int(text.removesuffix("n"), 0))
    with suppress(ValueError):
        return number(float(text))
    return text


def unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code[1:], 16)) if code[1:] else {"n": "\n", "t": "\t", "r": "\r"}.get(code, code)
