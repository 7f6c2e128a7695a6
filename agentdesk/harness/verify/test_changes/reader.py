"""Reads a test file in Python, JavaScript, TypeScript, Go or Rust as units."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ast_grep_py import SgNode

from agentdesk.harness.verify import syntax
from agentdesk.harness.verify.syntax import line_of, part

from .tokens import Tokens, normalized, statements
from .units import Step, Unit, Units

Name = tuple[str, ...]
TEST_NAMES = {"python": "test", "go": "Test(?!Main$)|Example|Fuzz"}
TEST_ATTRIBUTE = re.compile(r"#\[\s*(?:\w+::)?(?:rs)?test\b")
TEST_CALL = re.compile(
    r"(?:t\.)?(?P<prefix>[xf]?)(?P<what>it|test|describe|suite|context)"
    r"(?P<modifiers>(?:(?:Or|If|On|Unless|Skip)\w*)?(?:\s*\.\w+)*)\s*(?:[(`]|$)"
)
ONLY = re.compile(r"\.only\b|\bonly\s*:\s*true")
# These switch a test off: as a decorator or attribute, as an option of a call, and for a whole file or class.
SKIP_DECORATOR = re.compile(r"@[\w.]*\b(?:skip\w*|xfail|expectedFailure)\b|#\[(?:ignore|should_panic|cfg(?!\(test\)))")
SKIP_OPTION = re.compile(r"\b(?:skip|skipIf|runIf|todo|fails|failing|fixme)\b(?!\s*:\s*false)|^[A-Z]\w+")
SKIP_SCOPE = re.compile(r"pytestmark\b.*\b(?:skip(?:if)?|xfail)\b|//go:build |#!\[cfg", re.DOTALL)
# These statements skip or end a test, or replace its assertions or the code that it tests.
DISABLES = re.compile(
    r"(?:raise |[\w.]+ = )?(?:\w+\.)*(?:[sS]kip(?:Test|f|Now)?|xfail|importorskip|todo|pending|_?exit)\(|raise .*Skip"
    r"|os\.Exit\(0|(?:\w+\.)?(?:__test__|__unittest_skip__|collect_ignore\w*)\b|del (?:\w+\.)?[Tt]est"
    r"|(?:(?:\w+\.)+(?:assert\w+|fail\w*|approx|raises)|(?:assert|globalThis|global)\.\w+|expect)\s*=(?!=)"
    r"|(?:jest|vi)\.(?:do)?[mM]ock\(\s*['\"]\."
)
HARMLESS = re.compile(r"@pytest\.mark\.\w+$|#\[|pytestmark\b|sys\.path\b|if __name__|module\.exports|export \{")
# The names in these groups are tables of cases, in which one more row is one more test.
LOOPED_OVER = re.compile(
    r"\bfor\b.{1,200}?\b(?:in|of|range) ([&\w.(]+)|(?:parametrize\(|params=|each\(|expand\()([^)]{1,200})"
    r"|\b(\w+)\.forEach\("
)
PRINTS = re.compile(r"(?:console\.log|t\.(?:Logf?|Helper|Parallel))\([^()]*\);?$")
HAS_TABLE = re.compile(r"for[ (]|\[|@[\w.]*(?:parametrize|fixture|expand)")


def read_units(path: str, text: str) -> Units | None:
    """Returns None if the file is in another language, or does not parse."""
    language, root = syntax.language_of(path), syntax.parse(path, text)
    if language in ("", "json") or root.kind() == "ERROR" or root.find(kind="ERROR"):
        return None
    reader = Reader(
        language, {name for found in LOOPED_OVER.findall(text) for name in re.findall(r"\w+", "".join(found))}
    )
    try:
        reader.scope(root, Place())
    except RecursionError:
        return None
    for name, unit in reader.units.items() if reader.focused else ():
        if unit.is_test and not any(name[:size] in reader.focused for size in range(len(name) + 1)):
            unit.marks |= {"another test is marked only"}
    return reader.units


@dataclass(frozen=True)
class Place:
    """What surrounds a statement."""

    name: Name = ()  # The classes, modules and suites.
    marks: frozenset[str] = frozenset()
    conditions: str = ""


@dataclass
class Reader:
    language: str
    tables: set[str]
    units: Units = field(default_factory=dict)
    focused: set[Name] = field(default_factory=set)  # What is marked `only`.
    titles: Counter[Name] = field(default_factory=Counter)

    def scope(self, block: SgNode, place: Place) -> None:
        """Reads a file, class, module or suite."""
        loose = self.units.setdefault(place.name, Unit(place.name, line_of(block), is_scope=True))
        marks = {
            "".join(node.text().split()).replace("'", '"')
            for node in block.named_children()
            if SKIP_SCOPE.match(node.text())
        }
        place = replace(place, marks=place.marks | marks)
        decorators: list[SgNode] = []
        for node in statements(block):
            node = node.field("declaration") or node  # The declaration may be exported.
            if node.kind() in ("decorator", "attribute_item"):
                decorators.append(node)
                continue
            if node.kind() in syntax.DEFINITION | {"class_definition", "mod_item"} and node.field("body"):
                self.definition(node, decorators, place)
            elif not HARMLESS.match(node.text()) and not self.test_call(syntax.unwrap(node), place):
                loose.steps += self.loose_statement(node, place)
            decorators = []

    def loose_statement(self, node: SgNode, place: Place) -> list[Step]:
        """Reads a statement outside any function. Returns the steps that belong to no unit of their own."""
        if self.language == "python" and node.kind() in ("if_statement", "try_statement"):
            tokens = Tokens().read(node)
            for number, block in enumerate(tokens.blocks):
                self.scope(block, replace(place, conditions=f"{place.conditions}{tokens.words} {number} "))
            return []
        steps = list(self.steps([node], place.conditions))
        if not steps[0].binds or syntax.unwrap(node).kind() not in syntax.ASSIGNMENT:
            return steps
        name = (*place.name, min(steps[0].binds))
        self.units[name] = Unit(name, steps[0].line, steps=steps, is_constant=True)
        return [step for step in steps if step.skips]

    def definition(self, node: SgNode, decorators: list[SgNode], place: Place) -> None:
        """Reads a function, class or module. A Go method is named after its receiver's type too."""
        receiver = [found.text() for found in syntax.find(syntax.field(node, "receiver"), {"type_identifier"})[:1]]
        name, body = (*place.name, *receiver, syntax.field(node, "name").text()), syntax.field(node, "body")
        skips = [decorator for decorator in decorators if SKIP_DECORATOR.match(decorator.text())]
        marks = place.marks | set(map(normalized, skips))
        steps = list(self.steps([one for one in decorators if one not in skips and not HARMLESS.match(one.text())], ""))
        if node.kind() not in syntax.DEFINITION:
            if name in self.units and not place.conditions:  # A later class of the same name hides the earlier one.
                self.units = {key: unit for key, unit in self.units.items() if key[: len(name)] != name}
            self.units[name] = Unit(name, line_of(node), is_scope=True, steps=steps)
            self.scope(body, Place(name, marks, place.conditions))
            return
        is_test = bool(re.match(TEST_NAMES.get(self.language, "$"), name[-1])) and not any(
            "fixture" in s.key for s in steps
        )
        is_test |= any(TEST_ATTRIBUTE.match(decorator.text()) for decorator in decorators)
        for parameter in syntax.children(syntax.field(node, "parameters")):
            if default := parameter.field("value"):
                steps.append(Step(f"{part(parameter, 0).text()}={normalized(default)}", line_of(node), line_of(node)))
        steps += self.steps(statements(body), place.conditions)
        self.units[name] = Unit(name, line_of(node), is_test, marks=marks, steps=steps)

    def test_call(self, call: SgNode, place: Place) -> bool:
        """Reads a call of `test`, `describe` and their like. Says whether the statement was one."""
        function, arguments = part(call, 0), syntax.arguments(call)
        found = TEST_CALL.match(function.text()) if call.kind() == "call_expression" and arguments else None
        if not found or re.search("before|after", found["modifiers"]):
            return False
        is_test, name = found["what"] in ("it", "test"), (*place.name, normalized(arguments[0]).removeprefix("'"))
        self.titles[name] += 1
        if is_test and self.titles[name] > 1:
            name = (*place.name, f"{name[-1]} #{self.titles[name]}")
        options = " ".join([found["modifiers"], *(given.text() for given in arguments if given.kind() == "object")])
        marks = place.marks | {*SKIP_OPTION.findall(options), *(["skip"] if found["prefix"] == "x" else [])}
        if found["prefix"] == "f" or ONLY.search(options):
            self.focused.add(name)
        unit = self.units.setdefault(name, Unit(name, line_of(call), is_test, not is_test, marks))
        if re.search(r"\beach\b", found["modifiers"]):  # The table is an array, or a template with a row on each line.
            tokens = Tokens(has_table=True).read(function)
            lines = "\n".join(tokens.words[tokens.words.index("each") :]).replace(" ", "").splitlines()
            unit.steps.append(Step("each", line_of(call), last_line(function), frozenset([*tokens.rows, *lines])))
        for body in filter(None, (given.field("body") for given in arguments[1:])):
            if is_test or body.kind() not in syntax.BLOCK:
                unit.steps += self.steps(statements(body), "")
            else:
                self.scope(body, Place(name, marks))
        return True

    def steps(self, nodes: Sequence[SgNode], inside: str, is_nested: bool = False) -> Iterator[Step]:
        """Yields a step for each statement, and then for those in its blocks."""
        for node in nodes:
            text, bound = node.text(), bound_by(node)
            binds = () if is_nested else bound
            is_table = len(bound) == 1 and bound[0] in self.tables
            tokens = Tokens(has_table=bool(HAS_TABLE.match(text) or is_table)).read(node)
            key, end = inside + " ".join(tokens.words), min([last_line(node), *map(line_of, tokens.blocks)])
            is_mock = node.kind() == "decorator" and "patch" in tokens.words
            leaves = is_mock or (not is_nested and not {"return", "continue", "break"}.isdisjoint(tokens.words))
            skips, rows = bool(DISABLES.match(text)), frozenset(tokens.rows)
            is_local = bool(PRINTS.match(text)) or (bool(binds) and not rows and declares_only(node))
            yield Step(key, line_of(node), end, rows, skips, leaves, binds, is_local)
            for number, block in enumerate(tokens.blocks):
                # A `return` in a callback ends the test only if the callback holds the test's own assertions.
                owner = (block.parent() or block).kind()
                has_assertions = owner != "function_definition" and re.search(r"expect|assert|\bt\.", block.text())
                is_aside = owner in syntax.FUNCTION and not has_assertions
                prefix = inside if "subTest" in tokens.words else f"{key} {number} "
                yield from self.steps(statements(block), prefix, is_nested or is_aside)


def last_line(node: SgNode) -> int:
    return node.range().end.line + 1


def bound_by(statement: SgNode) -> tuple[str, ...]:
    """Returns the variables that a statement assigns."""
    node = syntax.unwrap(statement)
    if node.kind() == "with_statement":
        return tuple(target.text() for target in syntax.find(part(node, 0), {"as_pattern_target"}))
    target = part(node, 0) if node.kind() in syntax.ASSIGNMENT | syntax.UPDATE | {"for_statement"} else syntax.EMPTY
    targets = syntax.parts(target) if target.kind() in syntax.TUPLE else [target]
    return tuple(name.text() for name in targets if name.kind() == "identifier")


def declares_only(statement: SgNode) -> bool:
    """Says whether a statement makes one local variable, and calls nothing."""
    declares = syntax.unwrap(statement).kind() in ("assignment", "variable_declarator", "let_declaration")
    acts = syntax.CALL | syntax.INDEX | syntax.MEMBER | {"macro_invocation", "await", "await_expression"}
    return declares and len(syntax.find(statement, syntax.ASSIGNMENT)) == 1 and not syntax.find(statement, acts)
