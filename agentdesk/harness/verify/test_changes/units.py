"""Models a test file as units made of steps, and compares two versions of a unit."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from agentdesk.harness.text import shared_start

MAX_LINES = 12
MAX_WIDTH = 200
# A word of a key that is neither an attribute nor a keyword argument.
VARIABLE = re.compile(r"(?<! \. )(?<![\w$])[\w$]++(?! = )")
LONE_ARGUMENT = re.compile(r"(?<=\w \( )\w+(?= \))")


@dataclass(frozen=True)
class Step:
    """One statement. Its `key` ignores layout, and includes the statements that it is inside."""

    key: str
    line: int
    last_line: int
    rows: frozenset[str] = frozenset()  # Its table of cases, which is left out of the key because it may grow.
    skips: bool = False
    leaves: bool = False  # What follows it may not run, or may run against a mock.
    binds: tuple[str, ...] = ()
    is_local: bool = False  # It has no effect beyond the variable that it binds, if any.


@dataclass
class Unit:
    """A test, a helper, a constant, or the loose statements of a file, class or suite."""

    name: tuple[str, ...]
    line: int
    is_test: bool = False
    is_scope: bool = False
    marks: frozenset[str] = frozenset()  # What switches it off, such as a skip decorator.
    steps: list[Step] = field(default_factory=list)
    is_constant: bool = False


Units = dict[tuple[str, ...], Unit]


def differences(old: Unit, new: Unit) -> tuple[list[Step], list[Step]]:
    """Returns the steps that went, and those that replace them or cut the rest short. It takes linear time."""
    places: dict[str, list[int]] = {}
    for index in reversed(range(len(new.steps))):
        places.setdefault(new.steps[index].key, []).append(index)
    gone, kept, position = [], set(), -1
    for step in old.steps:
        candidates = places.get(step.key, [])
        while candidates and candidates[-1] < position and not old.is_scope:
            candidates.pop()
        if candidates and step.rows <= new.steps[candidates[-1]].rows:
            kept.add(position := candidates.pop())
        else:
            gone.append(step)
    last = max(kept, default=-1)
    added = [(index, step) for index, step in enumerate(new.steps) if index not in kept]
    return gone, [step for index, step in added if gone or step.skips or (step.leaves and index < last)]


def loses(old: Unit, new: Unit) -> bool:
    """Says whether an assertion, a case, or anything that they depend on is gone or may no longer be reached."""
    before, kept = inlined(old), kept_precondition(old, new)
    return any(differences(replace(before, steps=[s for s in before.steps if s.key != kept]), inlined(new)))


def inlined(unit: Unit) -> Unit:
    """Returns the unit with each variable replaced by its value, and without the assignments that this makes idle."""
    if unit.is_scope or unit.is_constant:
        return unit
    values: dict[str, str] = {}
    copies: Counter[str] = Counter()  # Two objects that are made alike are still two.
    read: set[str] = set()
    steps = []
    for step in unit.steps:
        is_plain = len(step.binds) == 1 and step.key.partition(" = ")[0] == step.binds[0]
        key = step.key.partition(" = ")[2] if is_plain else step.key
        for name in () if is_plain else step.binds:
            key = re.sub(rf"\b{re.escape(name)}\b", "$", key, count=1)
        read.update(set(VARIABLE.findall(key)) - values.keys())
        key = VARIABLE.sub(lambda word: values.get(word[0], word[0]), key)
        for place, name in enumerate(step.binds):
            value = key if is_plain else f"{values.get(name)} {key} {place}"
            copies[value] += 1
            value += f" #{copies[value]}" * (copies[value] > 1 and value.endswith((")", "]", "}")))
            values[name] = value if len(value) < MAX_WIDTH else hashlib.sha256(ascii(value).encode()).hexdigest()
        if not (step.is_local and (is_plain or not step.binds) and read.isdisjoint(step.binds)):
            steps.append(replace(step, key=key))
    return replace(unit, steps=steps)


def kept_precondition(old: Unit, new: Unit) -> str | None:
    """A helper whose only assertion comes before its work may prepare that assertion's argument. Returns its key."""
    body = [step.key for step in old.steps if step.line > old.line]
    if old.is_test or len(body) < 2 or [key for key in body if "assert" in key] != body[:1]:
        return None
    lines = {step.line for step in new.steps if LONE_ARGUMENT.sub("", step.key) == LONE_ARGUMENT.sub("", body[0])}
    is_kept = any(step.line in lines and is_within(body[0].split(), step.key.split()) for step in inlined(new).steps)
    return body[0] if is_kept else None


def is_within(part: Iterable[str], whole: Iterable[str]) -> bool:
    rest = iter(whole)
    return all(item in rest for item in part)


def source(lines: Sequence[str], steps: Sequence[Step]) -> list[str]:
    numbers = {n for step in steps[: MAX_LINES + 1] for n in range(step.line, step.last_line + 1)}
    return [lines[number - 1].strip() for number in sorted(numbers) if number <= len(lines)]


def quoted(lines: Sequence[str], steps: Sequence[Step]) -> str:
    return bounded(source(lines, steps))


def contrasted(before: list[str], after: list[str]) -> tuple[str, str]:
    """Long statements, such as tables, are cut down to the lines that differ."""
    common = set(before) & set(after)
    if max(len(before), len(after)) > MAX_LINES and set(before) != set(after):
        before, after = ([line for line in lines if line not in common] for lines in (before, after))
    return bounded(before, after), bounded(after, before)


def bounded(lines: Sequence[str], others: Sequence[str] = ()) -> str:
    """A long line is cut, but keeps the part where it first differs from the most similar of `others`."""
    kept = []
    for line in map(str.strip, lines[:MAX_LINES]):
        shared = max((shared_start(line, one.strip()) for one in others[:MAX_LINES]), default=0)
        start = max(shared - MAX_WIDTH // 4, MAX_WIDTH)
        rest = line[start : start + MAX_WIDTH] if shared > MAX_WIDTH * 3 // 4 else ""
        kept.append(line[:MAX_WIDTH] + " … " * (bool(rest) and start > MAX_WIDTH) + rest)
    return "\n".join(kept + ["…"] * (len(lines) > MAX_LINES))
