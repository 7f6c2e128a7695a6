"""The units of JavaScript, TypeScript, Go and Rust test files."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from .names import JAVASCRIPT
from .steps import Step, Unit, Units, looped_over

if TYPE_CHECKING:
    from ast_grep_py import SgNode

LANGUAGES = dict.fromkeys(JAVASCRIPT, "tsx") | dict.fromkeys((".ts", ".cts", ".mts"), "typescript")
LANGUAGES |= {".go": "go", ".rs": "rust"}
BLOCKS = {"statement_block", "block", "declaration_list", "class_body"}
FUNCTIONS = {"arrow_function", "function_expression", "function_declaration", "func_literal", "closure_expression"}
DEFINITIONS = {"function_declaration", "method_declaration", "function_item"}
TABLES = {"array", "literal_value", "array_expression"}
IDLE = re.compile(r".*comment|import_\w+|use_declaration|package_clause|empty_statement|hash_bang_line")
REQUIRE = re.compile(r"(?:const|let|var)\s[^=]*=\s*(?:await import|require)\([^()]*\)[.\w]*;?|.use strict.;?")
LAYOUT = {";", ",", "const", "let", "var", "\n", "\0", ""}
DECLARES = re.compile(
    r"(?:t\.)?([xf]?)(it|test|describe|suite|context)((?:(?:Or|If|On|Unless|Skip)\w*)?(?:\s*\.\w+)*)\s*(?:[(`]|$)"
)
MARK = re.compile(r"\b(?:skip|skipIf|runIf|todo|fails|failing|fixme)\b(?!\s*:\s*false)|^[A-Z]\w+")
ONLY = re.compile(r"\.only\b|\bonly\s*:\s*true")
SKIP = re.compile(r"(?:\w+ \. (?:skip|todo|Skip|Skipf|SkipNow)|process \. exit|pending) \(|os \. Exit \( 0")
STAND_IN = re.compile(r"(?:(?:assert|globalThis|global) \. \w+|expect) = (?!=)|(?:jest|vi) \. (?:do)?[mM]ock \( '\.")
BINDS = re.compile(r"(?:mut )?(\w+) :?= ")
RUST_TESTS = re.compile(r"#\[\s*(?:cfg\(\s*(?:all\(\s*)?test\b|(?:\w+::)?test\b|rstest\b)")


def parse(text: str, language: str) -> SgNode:
    from ast_grep_py import SgRoot  # large, and most runs change no test in these languages

    return SgRoot(text, language).root()


def tree_units(path: str, text: str) -> Units | None:
    if not (language := LANGUAGES.get(posixpath.splitext(path)[1])):
        return None
    root = parse(text, language)
    if root.kind() == "ERROR" or root.find(kind="ERROR"):
        return None
    reader = Reader(looped_over(text))
    marks = frozenset(re.findall(r"(?m)^(?://go:build .*|#!\[cfg.*)", text))
    try:
        reader.scope(root, (), marks)
    except RecursionError:
        return None
    if reader.focused:
        for name, unit in reader.units.items():
            if unit.is_test and not any(name[:size] in reader.focused for size in range(len(name) + 1)):
                unit.marks |= {"another test is marked only"}
    return reader.units


def statements(block: SgNode) -> Iterator[SgNode]:
    for node in block.children():
        if node.kind() == "statement_list":
            yield from statements(node)
        elif node.is_named() and not IDLE.fullmatch(node.kind()) and not REQUIRE.fullmatch(node.text()):
            yield node


def read(node: SgNode, tokens: list[str], blocks: list[SgNode], rows: list[str] | None = None) -> None:
    """Gathers a statement's tokens. Its blocks are set aside, and so is its table if `rows` is given."""
    kind = node.kind()
    if kind in BLOCKS:
        blocks.append(node)
    elif kind == "string":
        tokens.append("'" + re.sub(r"\\(['\"])", r"\1", node.text()[1:-1]))
    elif rows is not None and kind in TABLES:
        rows += [spelled(row) for row in statements(node)]
    elif "comment" in kind or kind == "type_annotation":
        return
    elif node.is_leaf() or kind.endswith(("string_literal", "template_string")):
        if (text := node.text()) not in LAYOUT:
            tokens.append(text)
    else:
        for child in node.children():
            if child.is_named() or kind not in ("formal_parameters", "parenthesized_expression"):
                read(child, tokens, blocks, rows)


def spelled(node: SgNode) -> str:
    tokens: list[str] = []
    blocks: list[SgNode] = []
    read(node, tokens, blocks)
    return " ".join(tokens + [spelled(inner) for block in blocks for inner in statements(block)])


def lines_of(node: SgNode) -> tuple[int, int]:
    return node.range().start.line + 1, node.range().end.line + 1


@dataclass
class Reader:
    tables: set[str]
    units: Units = field(default_factory=dict)
    focused: set[tuple[str, ...]] = field(default_factory=set)
    repeats: dict[tuple[str, ...], int] = field(default_factory=dict)

    def scope(self, block: SgNode, name: tuple[str, ...], marks: frozenset[str]) -> None:
        loose = self.units.setdefault(name, Unit(name, lines_of(block)[0], is_scope=True))
        attributes: list[str] = []
        for node in statements(block):
            if node.kind() == "attribute_item":
                attributes.append("".join(node.text().split()))
                continue
            if node.kind() == "export_statement":
                node = node.field("declaration") or node
            title, body = node.field("name"), node.field("body")
            own = marks | {mark for mark in attributes if re.match(r"#\[(?:ignore|should_panic|cfg(?!\(test\)))", mark)}
            if title and body and node.kind() == "mod_item":
                self.scope(body, (*name, title.text()), own)
            elif title and body and node.kind() in DEFINITIONS:
                is_test = bool(re.match(r"Test(?!Main$)|Example|Fuzz", title.text()))
                is_test |= any(RUST_TESTS.match(mark) and "cfg" not in mark for mark in attributes)
                unit = Unit((*name, title.text()), lines_of(node)[0], is_test, marks=own)
                unit.steps += self.steps(list(statements(body)), "")
                self.units[unit.name] = unit
            elif not self.declaration(node, name, marks):
                steps = list(self.steps([node], ""))
                if bound := min(steps[0].binds, default=""):
                    self.units[*name, bound] = Unit((*name, bound), steps[0].line, steps=steps)
                elif not steps[0].key.startswith(("module . exports", "export {")):
                    loose.steps += steps
            attributes = []

    def declaration(self, node: SgNode, scope: tuple[str, ...], marks: frozenset[str]) -> bool:
        """Reads a call of `test`, `describe` and their like. Says whether it was one."""
        call = node.child(0) if node.kind() == "expression_statement" else None
        callee, given = (call.field("function"), call.field("arguments")) if call else (None, None)
        if not callee or not given or not (found := DECLARES.match(callee.text())):
            return False
        if not (arguments := list(statements(given))) or re.search(r"before|after", found[3]):
            return False
        name = (*scope, spelled(arguments[0]).strip("'`"))
        self.repeats[name] = count = self.repeats.get(name, 0) + 1
        options = " ".join([found[3], *(argument.text() for argument in arguments if argument.kind() == "object")])
        marks |= {*MARK.findall(options), *(["skip"] if found[1] == "x" else [])}
        is_test = found[2] in ("it", "test")
        name = (*scope, f"{name[-1]} #{count}") if count > 1 and is_test else name
        if found[1] == "f" or ONLY.search(options):
            self.focused.add(name)
        unit = self.units.setdefault(name, Unit(name, lines_of(node)[0], is_test, not is_test, marks))
        if "each" in found[3]:
            rows: list[str] = []
            tokens: list[str] = []
            read(callee, tokens, [], rows)
            rows += [row for token in tokens[tokens.index("each") :] for row in token.replace(" ", "").splitlines()]
            unit.steps.append(Step("each", *lines_of(callee), frozenset(rows)))
        for body in filter(None, (argument.field("body") for argument in arguments[1:])):
            if is_test or body.kind() not in BLOCKS:
                unit.steps += self.steps(list(statements(body)) if body.kind() in BLOCKS else [body], "")
            else:
                self.scope(body, name, marks)
        return True

    def steps(self, nodes: Sequence[SgNode], inside: str, is_nested: bool = False) -> Iterator[Step]:
        for node in nodes:
            tokens: list[str] = []
            blocks: list[SgNode] = []
            rows: list[str] = []
            start = re.match(r"(?:(?:const|let|var|mut)\s+)*(\w*)", text := node.text())
            is_table = text.startswith(("for ", "for(", "[")) or bool(start and start[1] in self.tables)
            read(node, tokens, blocks, rows if is_table else None)
            key, (line, last_line) = " ".join(tokens), lines_of(node)
            bound = BINDS.match(key)
            step = Step(
                inside + key, line, min(last_line, lines_of(blocks[0])[0]) if blocks else last_line, frozenset(rows)
            )
            yield replace(
                step,
                skips=bool(SKIP.match(key) or STAND_IN.match(key)),
                leaves=not is_nested and not {"return", "continue", "break"}.isdisjoint(tokens),
                binds=frozenset([bound[1]] if bound and not is_nested else []),
                uses=frozenset(tokens[bool(bound) :]),
            )
            for number, block in enumerate(blocks):
                # A `return` in a callback ends the test only if the callback holds the test's own assertions.
                parent = block.parent()
                is_callback = bool(parent and parent.kind() in FUNCTIONS)
                is_aside = is_callback and not re.search(r"expect|assert|\bt\.", block.text())
                yield from self.steps(list(statements(block)), f"{step.key} {number} ", is_nested or is_aside)


def split_rust(text: str) -> tuple[str, str]:
    """A source file's code, and its top-level items that exist only for tests."""
    if not RUST_TESTS.search(text):
        return text, ""
    code, tests = [], []
    item: list[SgNode] = []
    position = 0
    for node in parse(text, "rust").children():
        if item or "comment" not in node.kind():
            item.append(node)
        if node.kind() == "attribute_item" or "comment" in node.kind():
            continue
        if any(RUST_TESTS.match(part.text()) for part in item[:-1]):
            start, end = item[0].range().start.index, node.range().end.index
            code.append(text[position:start])
            tests.append(text[start:end])
            position = end
        item = []
    return "".join(code) + text[position:], "\n".join(tests)


def split_vite(text: str) -> tuple[str, str, str]:
    """What comes before the `test` setting, the setting, and the rest."""
    for pair in parse(text, "typescript").find_all(kind="pair"):
        key, value = pair.field("key"), pair.field("value")
        if key and value and key.text().strip("'\"") == "test" and value.kind() != "regex":
            return text[: pair.range().start.index], pair.text(), text[pair.range().end.index :]
    return text, "", ""
