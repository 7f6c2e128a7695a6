"""A Python test file's units."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from .steps import Step, Unit, Units, looped_over

Function = ast.FunctionDef | ast.AsyncFunctionDef
MARK = re.compile(r"\b(?:skip(?:if|If|Unless)?|xfail|expectedFailure)\b")
SKIP = re.compile(r"(?:raise |[\w.]+ = )?(?:\w+\.)*(?:skip|skipTest|SkipTest|xfail|importorskip|_?exit)\(|raise .*Skip")
SWITCH = re.compile(r"(?:\w+\.)?(?:__test__|__unittest_skip__|collect_ignore\w*)\b|del (?:\w+\.)?[Tt]est")
STAND_IN = re.compile(r"(?:\w+\.)+(?:assert\w+|fail\w*|approx|raises) = ")
BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")


def python_units(text: str) -> Units | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
        reader = Reader(text)
        reader.scope(tree.body, (), frozenset(), "")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return reader.units


def is_idle(node: ast.AST) -> bool:
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, ast.Import | ast.ImportFrom | ast.Pass)


def assigned(node: ast.AST) -> str:
    if isinstance(node, ast.Assign | ast.AnnAssign):
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        return target.id if isinstance(target, ast.Name) else ""
    return ""


def take_rows(node: ast.AST | None) -> frozenset[str]:
    """Empties a literal table, and gives its rows."""
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        rows, node.elts = [ast.unparse(without_id(row)) for row in node.elts], []
        return frozenset(rows)
    if isinstance(node, ast.Dict):
        rows = [f"{k and ast.unparse(k)}: {ast.unparse(v)}" for k, v in zip(node.keys, node.values, strict=True)]
        node.keys, node.values = [], []
        return frozenset(rows)
    return frozenset()


def without_id(row: ast.expr) -> ast.expr:
    if not isinstance(row, ast.Call) or ast.unparse(row.func) != "pytest.param":
        return row
    if any(keyword.arg == "marks" for keyword in row.keywords):
        return row
    return row.args[0] if len(row.args) == 1 else ast.Tuple(row.args, ast.Load())


def decorator_step(node: ast.expr) -> Step:
    rows: frozenset[str] = frozenset()
    if isinstance(node, ast.Call) and re.search(r"parametrize|fixture|expand", ast.unparse(node.func)):
        node.keywords = [keyword for keyword in node.keywords if keyword.arg != "ids"]
        tables = [*node.args[-1:], *(keyword.value for keyword in node.keywords)]
        rows = rows.union(*map(take_rows, tables))
    key = ast.unparse(node)
    return Step(f"@{key}", node.lineno, node.end_lineno or 0, rows, leaves=bool(re.search(r"\bpatch\b", key)))


@dataclass
class Reader:
    text: str
    units: Units = field(default_factory=dict)

    @cached_property
    def tables(self) -> set[str]:
        return looped_over(self.text)

    def scope(self, body: Sequence[ast.stmt], name: tuple[str, ...], marks: frozenset[str], inside: str) -> None:
        loose = self.units.setdefault(name, Unit(name, 1, is_scope=True))
        for node in body:
            if assigned(node) == "pytestmark" and MARK.search(mark := ast.unparse(node)):
                marks |= {mark}
        for node in body:
            if isinstance(node, Function | ast.ClassDef):
                self.definition(node, (*name, node.name), marks, inside)
            elif isinstance(node, ast.If | ast.Try):
                condition = ast.unparse(node.test) if isinstance(node, ast.If) else "try"
                if "__name__" not in condition:
                    self.scope(node.body, name, marks, f"{inside}{condition}: ")
                    self.scope(node.orelse, name, marks, f"{inside}not {condition}: ")
            elif (target := assigned(node)) and target != "pytestmark":
                steps = list(self.steps([node], inside))
                self.units[*name, target] = Unit((*name, target), node.lineno, steps=steps)
                loose.steps += [step for step in steps if step.skips]
            elif not target and "sys.path" not in ast.unparse(node):
                loose.steps += self.steps([node], inside)

    def definition(
        self, node: Function | ast.ClassDef, name: tuple[str, ...], marks: frozenset[str], inside: str
    ) -> None:
        steps = [decorator_step(decorator) for decorator in node.decorator_list]
        marks |= {step.key for step in steps if MARK.search(step.key.partition("(")[0])}
        steps = [step for step in steps if step.key not in marks and not re.fullmatch(r"@pytest\.mark\.\w+", step.key)]
        if isinstance(node, ast.ClassDef):
            if name in self.units and not inside:  # a later class of the same name hides the earlier one
                self.units = {key: unit for key, unit in self.units.items() if key[: len(name)] != name}
            self.units[name] = Unit(name, node.lineno, is_scope=True, steps=steps)
            self.scope(node.body, name, marks, inside)
            return
        arguments = node.args.posonlyargs + node.args.args
        defaults = [*zip(arguments[::-1], node.args.defaults[::-1], strict=False)][::-1]
        for argument, value in [*defaults, *zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)]:
            if value:
                steps.append(Step(f"{argument.arg}={ast.unparse(value)}", node.lineno, node.lineno))
        is_test = node.name.startswith("test") and not any("fixture" in step.key for step in steps)
        self.units[name] = Unit(name, node.lineno, is_test, marks=marks, steps=[*steps, *self.steps(node.body, inside)])

    def steps(self, body: Sequence[ast.AST], inside: str) -> Iterator[Step]:
        for node in body:
            if is_idle(node):
                continue
            blocks = {block: found for block in BLOCKS if (found := getattr(node, block, None))}
            for block in blocks:
                setattr(node, block, [])
            step = self.step(node, inside, bool(blocks))
            yield step
            for block, statements in blocks.items():
                is_plain = isinstance(node, ast.With) and ".subTest(" in step.key
                yield from self.steps(statements, inside if is_plain else f"{step.key} {block} ")

    def step(self, node: ast.AST, inside: str, is_header: bool) -> Step:
        line = getattr(node, "lineno", 1)
        last_line = line if is_header else getattr(node, "end_lineno", line)
        names = [name for name in ast.walk(node) if isinstance(name, ast.Name)]
        rows: frozenset[str] = frozenset()
        if isinstance(node, ast.Assert):
            node.msg = None
        elif isinstance(node, ast.For):
            rows, last_line = take_rows(node.iter), node.iter.end_lineno or line
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value and assigned(node):
            rows = take_rows(node.value) if assigned(node) in self.tables else rows
            node = ast.Assign([ast.Name(assigned(node))], node.value, lineno=line)
        key = ast.unparse(node).strip()
        is_nested = bool(re.search(r"\bdef \w+\(", inside))
        return Step(
            inside + key,
            line,
            last_line,
            rows,
            skips=bool(SKIP.match(key) or SWITCH.match(key) or STAND_IN.match(key)),
            leaves=isinstance(node, ast.Return | ast.Continue | ast.Break) and not is_nested,
            binds=frozenset(name.id for name in names if isinstance(name.ctx, ast.Store) and not is_nested),
            uses=frozenset(name.id for name in names if isinstance(name.ctx, ast.Load)),
        )
