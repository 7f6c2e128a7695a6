"""Models a test file as units made of steps, and compares two versions of a unit."""

from collections.abc import Sequence
from dataclasses import dataclass, field

MAX_LINES = 12
MAX_WIDTH = 200


@dataclass(frozen=True)
class Step:
    """One statement. Its `key` ignores layout, and includes the statements that it is inside."""

    key: str
    line: int
    last_line: int
    rows: frozenset[str] = frozenset()  # Its table of cases, which is left out of the key because it may grow.
    skips: bool = False
    leaves: bool = False  # What follows it may not run, or may run against a mock.
    binds: frozenset[str] = frozenset()
    uses: frozenset[str] = frozenset()


@dataclass
class Unit:
    """A test, a helper, a constant, or the loose statements of a file, class or suite."""

    name: tuple[str, ...]
    line: int
    is_test: bool = False
    is_scope: bool = False
    marks: frozenset[str] = frozenset()  # What switches it off, such as a skip decorator.
    steps: list[Step] = field(default_factory=list)


Units = dict[tuple[str, ...], Unit]


def differences(old: Unit, new: Unit) -> tuple[list[Step], list[Step]]:
    """Returns the steps that were lost, and those that replace them or weaken the rest. It takes linear time."""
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
    if gone:
        return gone, [step for index, step in enumerate(new.steps) if index not in kept]
    return [], weakening(new, kept)


def weakening(unit: Unit, kept: set[int]) -> list[Step]:
    """Returns the added steps that skip the original ones, return before them, or overwrite what they read."""
    found = []
    needed: set[str] = set()  # The original steps further down read these.
    last = max(kept, default=-1)
    for index in reversed(range(len(unit.steps))):
        step = unit.steps[index]
        if index in kept:
            needed = (needed - step.binds) | step.uses
        elif step.skips or (step.leaves and index < last) or (step.binds & needed and not unit.is_scope):
            found.append(step)
    return found[::-1]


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
    return bounded(before), bounded(after)


def bounded(lines: Sequence[str]) -> str:
    return "\n".join([line.strip()[:MAX_WIDTH] for line in lines[:MAX_LINES]] + ["…"] * (len(lines) > MAX_LINES))
