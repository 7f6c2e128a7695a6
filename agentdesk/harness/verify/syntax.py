"""Parses Python, JavaScript, TypeScript, Go and Rust with ast-grep, and gives their grammars one vocabulary."""

import posixpath
import re
from collections.abc import Collection, Iterator

from ast_grep_py import SgNode, SgRoot


def kinds(text: str) -> frozenset[str]:
    return frozenset(text.split())


LANGUAGES = {
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".tsx"), "tsx"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    ".py": "python",
    ".go": "go",
    ".rs": "rust",
    ".json": "json",
}
NAME = kinds("identifier property_identifier field_identifier shorthand_property_identifier this self")
MEMBER = kinds("attribute dotted_name member_expression selector_expression field_expression scoped_identifier")
STRING = kinds("string template_string interpreted_string_literal raw_string_literal string_literal char_literal regex")
TUPLE = kinds("tuple expression_list pattern_list tuple_pattern tuple_expression")
LIST = TUPLE | kinds("list set list_pattern array array_expression literal_value")
MAP = kinds("dictionary object")
PAIR = kinds("pair keyed_element")
CALL = kinds("call call_expression new_expression")
INDEX = kinds("subscript subscript_expression index_expression")
OPERATION = kinds("binary_expression binary_operator boolean_operator comparison_operator not_operator")
OPERATION |= kinds("unary_expression unary_operator")
ASSIGNMENT = kinds("assignment named_expression variable_declarator assignment_expression public_field_definition")
ASSIGNMENT |= kinds("short_var_declaration assignment_statement const_spec var_spec let_declaration const_item")
UPDATE = kinds("augmented_assignment augmented_assignment_expression update_expression inc_statement")
UPDATE |= kinds("compound_assignment_expr")
IF = kinds("if_statement elif_clause conditional_expression ternary_expression if_expression")
CASE = kinds("case_clause switch_case expression_case match_arm")
RETURN = kinds("return_statement return_expression")
RAISE = kinds("raise_statement throw_statement")
IMPORT = kinds("import_statement import_from_statement future_import_statement import_declaration use_declaration")
DEFINITION = kinds("function_definition function_declaration method_declaration function_item")
FUNCTION = DEFINITION | kinds("lambda function_expression arrow_function method_definition func_literal")
FUNCTION |= kinds("closure_expression")
BLOCK = kinds("module program source_file block statement_block statement_list declaration_list class_body")
TYPE = kinds("type type_annotation")
# These nodes add nothing to their first child, or to their last.
AROUND_FIRST = kinds("expression_statement parenthesized_expression await await_expression as_expression else_clause")
AROUND_FIRST |= kinds("satisfies_expression non_null_expression literal_element computed_property_name match_pattern")
AROUND_FIRST |= kinds("case_pattern reference_expression lexical_declaration variable_declaration")
AROUND_LAST = kinds("composite_literal keyword_argument")
IGNORED = kinds("comment line_comment block_comment line_continuation mutable_specifier")
NO_EFFECT = kinds("string ellipsis pass_statement global_statement nonlocal_statement empty_statement hash_bang_line")
SYNONYMS = {"===": "==", "is": "==", "!==": "!=", "is not": "!=", "&&": "and", "||": "or", "??": "or", "!": "not"}
QUOTED = re.compile(r"([a-zA-Z]*)#*(\"\"\"|'''|[\"'`/])(.*)\2[#a-z]*", re.DOTALL)
ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)")
EMPTY = SgRoot("", "python").root()  # Stands for a part that a node does not have.


def language_of(path: str) -> str:
    return LANGUAGES.get(posixpath.splitext(path)[1], "")


def parse(path: str, text: str) -> SgNode:
    return SgRoot(text, language_of(path)).root() if language_of(path) else EMPTY


def line_of(node: SgNode) -> int:
    return node.range().start.line + 1


def walk(node: SgNode, skip: Collection[str] = ()) -> Iterator[SgNode]:
    """Yields the node and its descendants in order. Descendants of the kinds in `skip` are yielded but not entered."""
    yield node
    stack = node.named_children()[::-1]
    while stack:
        yield (node := stack.pop())
        if node.kind() not in skip:
            stack += node.named_children()[::-1]


def find(node: SgNode, wanted: Collection[str], skip: Collection[str] = ()) -> list[SgNode]:
    return [found for found in walk(node, skip) if found.kind() in wanted]


def children(node: SgNode) -> list[SgNode]:
    return [child for child in node.named_children() if child.kind() not in IGNORED]


def unwrap(node: SgNode) -> SgNode:
    """Strips what does not change a value, such as parentheses, `await` and casts."""
    while (kind := node.kind()) in AROUND_FIRST or kind in AROUND_LAST or kind == "expression_list":
        inner = children(node)
        if not inner or (kind == "expression_list" and len(inner) > 1):
            break
        node = inner[-1 if kind in AROUND_LAST else 0]
    return node


def parts(node: SgNode) -> list[SgNode]:
    return [unwrap(child) for child in children(node)]


def part(node: SgNode, index: int) -> SgNode:
    found = children(node)
    return unwrap(found[index]) if -len(found) <= index < len(found) else EMPTY


def field(node: SgNode, *names: str) -> SgNode:
    """Returns the first of the named fields that the node has."""
    return unwrap(next(filter(None, map(node.field, names)), EMPTY))


def statements(body: SgNode) -> list[SgNode]:
    """Returns the statements of a block that have an effect. Any other node is its own only statement."""
    if body.kind() not in BLOCK:
        return [body]
    nested = ("statement_list", "decorated_definition")
    found = [one for node in children(body) for one in (children(node) if node.kind() in nested else [node])]
    return [node for node in found if unwrap(node).kind() not in NO_EFFECT]


def name_of(node: SgNode) -> str:
    """Returns `b` for both `b` and `a.b`."""
    return node.text() if node.kind() in NAME else part(node, -1).text() if node.kind() in MEMBER else ""


def names_in(*nodes: SgNode) -> set[str]:
    return {name.text() for node in nodes for name in find(node, NAME)}


def callee(node: SgNode) -> str:
    return name_of(part(node, 0)) if node.kind() in CALL else ""


def receiver(call: SgNode) -> SgNode:
    """Returns `a` for `a.b()`."""
    return part(part(call, 0), 0)


def arguments(call: SgNode) -> list[SgNode]:
    return parts(field(call, "arguments"))


def parameters(function: SgNode) -> list[str]:
    names = find(field(function, "parameters", "parameter"), NAME | {"shorthand_property_identifier_pattern"}, TYPE)
    return [name.text() for name in names if name.text() not in ("self", "cls")]


def function_name(function: SgNode) -> str:
    """Returns the function's own name, or else the name that it is assigned to."""
    parent = function.parent() or EMPTY
    return name_of(field(function, "name")) or name_of(part(parent, 0) if parent.kind() in ASSIGNMENT | PAIR else EMPTY)


def operator(node: SgNode) -> str:
    """Returns an operation's operator as Python spells it, with `==` for every kind of equality."""
    if node.kind() not in OPERATION:
        return ""
    text = " ".join(child.text() for child in node.children() if not child.is_named())
    return SYNONYMS.get(text, text)


def arms(node: SgNode) -> tuple[SgNode, SgNode, SgNode]:
    """Returns the condition of an `if`, what it leads to, and what happens otherwise."""
    if node.kind() == "conditional_expression":
        return part(node, 1), part(node, 0), part(node, 2)
    return field(node, "condition"), field(node, "consequence"), field(node, "alternative")


def unquote(string: SgNode) -> str:
    """Returns a string literal's value, which does not depend on its style of quotes."""

    def unescape(match: re.Match[str]) -> str:
        code = match[1]
        return chr(int(code[1:], 16)) if code[1:] else {"n": "\n", "t": "\t", "r": "\r", "0": "\0"}.get(code, code)

    if not (found := QUOTED.fullmatch(string.text())):
        return string.text()
    return found[3] if "r" in found[1].lower() else ESCAPE.sub(unescape, found[3])
