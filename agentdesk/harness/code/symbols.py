"""Parses a file for the symbols that it defines and the names that it uses."""

import re

from ast_grep_py import SgNode, SgRoot
from msgspec import Struct

from agentdesk.harness.text import clip

from .languages import BY_SUFFIX
from .words import NAME

MAX_SIGNATURE = 110  # characters
FUNCTIONS = ("arrow_function", "function_expression", "generator_function", "class")
NEEDS_BODY = ("struct_specifier", "class_specifier", "enum_specifier", "union_specifier", "mod_item")
RECEIVER = re.compile(r"(?<=\()(self|cls)(, |(?=\)))")
COMMENT = re.compile(r"\s(#|//) .*|(?s:/\*.*?(\*/|$))")
ANNOTATIONS = re.compile(r"^(@[\w.]+(\([^)]*\))?\s+)+")


class Symbol(Struct, frozen=True, array_like=True, gc=False):
    name: str
    signature: str
    line: int
    parent: int  # its place among the file's symbols, or -1


class Outline(Struct, frozen=True, array_like=True, gc=False):
    symbols: list[Symbol]
    uses: str  # names, between spaces


def outline(text: str, suffix: str) -> Outline:
    language = BY_SUFFIX[suffix]
    scopes = language.scopes.split()
    root = SgRoot(text, language.grammar).root()
    symbols: list[Symbol] = []
    around: list[tuple[int, int]] = []  # the open scopes: where each ends, and its place
    hidden_until = 0
    for node in root.find_all(any=[{"kind": kind} for kind in (*scopes, *language.leaves.split())]):
        span = node.range()
        if span.start.index < hidden_until or not (name := name_of(node)):
            continue
        while around and around[-1][0] <= span.start.index:
            around.pop()
        symbols.append(Symbol(name, signature(node), span.start.line + 1, around[-1][1] if around else -1))
        if node.kind() in scopes:
            around.append((span.end.index, len(symbols) - 1))
        else:
            hidden_until = span.end.index
    return Outline(symbols, " ".join(sorted(set(NAME.findall(text)))))


def name_of(node: SgNode) -> str:
    """Empty if the node only looks like a definition, as a variable or the mention of a struct does."""
    kind = node.kind()
    if kind in NEEDS_BODY and not node.field("body"):
        return ""
    if kind in ("variable_declarator", "assignment_expression") and not (function_in(node) or is_exported(node)):
        return ""
    if kind in ("declaration", "field_declaration") and not node.find(kind="function_declarator"):
        return ""
    named = node.field("name") or node.field("declarator") or node.field("left") or node.field("type")
    while named and (inner := named.field("declarator")):
        named = inner
    names = NAME.findall(re.split(r"<|(?<=\w)\(", named.text())[0]) if named else []
    return names[-1] if names else ""


def function_in(node: SgNode) -> SgNode | None:
    value = node.field("value") or node.field("right")
    return value if value and value.kind() in FUNCTIONS else None


def is_exported(node: SgNode) -> bool:
    return node.inside(kind="lexical_declaration", inside={"kind": "export_statement"})


def signature(node: SgNode) -> str:
    text = node.text()
    if body := (function_in(node) or node).field("body"):
        text = text[: body.range().start.index - node.range().start.index]
    elif node.kind() == "type_definition":
        text = f"typedef {name_of(node)}"
    else:
        text = text.partition("\n" if node.kind() not in ("declaration", "field_declaration") else ";")[0]
    text = " ".join(COMMENT.sub("", text[: 20 * MAX_SIGNATURE]).split())
    text = RECEIVER.sub("", re.sub(r",? \)", ")", ANNOTATIONS.sub("", text).replace("( ", "("))).rstrip(" :{;\\")
    text = "type " * (node.kind() in ("type_spec", "type_alias")) + text
    return clip(text, MAX_SIGNATURE)
