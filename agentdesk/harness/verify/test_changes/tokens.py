"""Turns a statement into tokens, so that layout, quotes, comments, types and labels do not count as changes."""

import re
from dataclasses import dataclass, field

from ast_grep_py import SgNode

from agentdesk.harness.verify import syntax

LAYOUT = {";", ",", "const", "let", "var", "\n", "\0", ""}
# Parentheses are written around every operation and tuple, and nowhere else that they are optional.
GROUPED = syntax.OPERATION | syntax.TUPLE | {"conditional_expression", "ternary_expression"}
OPTIONAL_PARENTHESES = GROUPED | {"formal_parameters", "parenthesized_expression", "with_clause"}
TABLES = syntax.LIST - {"expression_list", "pattern_list", "tuple_pattern"} | syntax.MAP
GO_FAILURE = re.compile(r"(?:t|b|tb)\.(?:Error|Fatal)f?\(")  # Its arguments are only a message.
REQUIRE = re.compile(r"(?:const|let|var)\s[^=]*=\s*(?:await import|require)\([^()]*\)[.\w]*;?")


@dataclass
class Tokens:
    """A statement's own tokens. Its blocks are set aside, and so are the rows of its table of cases if it has one."""

    has_table: bool = False
    words: list[str] = field(default_factory=list)
    blocks: list[SgNode] = field(default_factory=list)
    rows: set[str] = field(default_factory=set)

    def read(self, node: SgNode) -> "Tokens":
        kind = node.kind()
        if kind in syntax.BLOCK:
            self.blocks.append(node)
        elif kind in syntax.STRING and kind != "regex":
            self.words.append("'" + syntax.unquote(node))
        elif kind == "concatenated_string":
            self.words.append("'" + "".join(map(syntax.unquote, syntax.children(node))))
        elif kind == "call_expression" and GO_FAILURE.match(node.text()):
            self.words.append("fail()")
        elif kind in ("integer", "float", "number"):
            self.words.append(node.text().lower().replace("_", ""))
        elif kind in TABLES and (self.has_table or is_go_table(node)):
            self.rows.update(map(normalized_row, syntax.children(node)))
        elif self.has_table and (tables := joined_tables(node)):
            self.rows.update(f"* {table.text()}" for table in tables if table.kind() == "identifier")
            self.rows.update(normalized_row(row) for table in tables for row in syntax.children(table))
        elif node.is_leaf():
            self.words += [] if node.text() in LAYOUT else [node.text()]
        else:
            self.words += ["("] * (kind in GROUPED)
            for child in significant(node):
                self.read(child)
            self.words += [")"] * (kind in GROUPED)
        return self


def is_go_table(node: SgNode) -> bool:
    """Says whether a literal holds only records, which are cases wherever it stands."""
    return node.kind() == "literal_value" and {row.kind() for row in syntax.parts(node)} == {"literal_value"}


def joined_tables(node: SgNode) -> list[SgNode]:
    """Returns the terms of `parametrize`'s cases, if they are a sum of names and lists. One more only adds cases."""
    arguments = node.parent()
    if not arguments or arguments.kind() != "argument_list" or syntax.callee(node.ancestors()[1]) != "parametrize":
        return []
    if syntax.part(arguments, 1).range() != node.range():
        return []
    terms = []
    while node.kind() == "binary_operator" and syntax.field(node, "operator").text() == "+":
        terms.append(syntax.field(node, "right"))
        node = syntax.field(node, "left")
    return [*terms, node] if all(term.kind() in ("identifier", "list") for term in [*terms, node]) else []


def significant(node: SgNode) -> list[SgNode]:
    """Returns the children that bear on what a test checks."""
    kind, named = node.kind(), syntax.children(node)
    if kind == "argument_list" and [child.kind() for child in named] == ["generator_expression"]:
        return named
    ignored = syntax.IGNORED | syntax.TYPE | {"->"}
    ignored |= (
        {"(", ")"} if kind in OPTIONAL_PARENTHESES else {":"} if kind in ("assignment", "typed_parameter") else set()
    )
    found = [child for child in node.children() if child.kind() not in ignored and not is_label(child)]
    return found[:2] if kind == "assert_statement" else found  # The rest is the message.


def is_label(node: SgNode) -> bool:
    """Says whether an argument only names a case of pytest's."""
    if node.kind() != "keyword_argument" or syntax.part(node, 0).text() not in ("id", "ids"):
        return False
    return syntax.callee(node.ancestors()[1]) in ("param", "parametrize", "fixture")


def statements(block: SgNode) -> list[SgNode]:
    """Returns a block's statements without its imports."""
    found = (node for node in syntax.statements(block) if node.kind() not in syntax.IMPORT | {"package_clause"})
    return [node for node in found if not REQUIRE.fullmatch(node.text())]


def normalized(node: SgNode) -> str:
    tokens = Tokens().read(node)
    return " ".join(tokens.words + [normalized(inner) for block in tokens.blocks for inner in statements(block)])


def normalized_row(row: SgNode) -> str:
    """A row in `pytest.param` is the same as a plain row, unless it has marks."""
    if syntax.callee(row) != "param":
        return normalized(row)
    cells = [normalized(cell) for cell in significant(syntax.part(row, -1)) if cell.is_named()]
    return cells[0] if len(cells) == 1 else " ".join(["(", *cells, ")"])
