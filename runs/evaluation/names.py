"""Translates between SWE-bench's names for tests and those that runners take and report."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from agentdesk.harness.events.results import Test

from .tasks import Task

UNITTEST = re.compile(r"(\w+) \(([\w.]+)\)")


def command_for(task: Task, patched: Sequence[str], repo_files: Collection[str]) -> str:
    tests = [*task.fail_to_pass, *task.pass_to_pass]
    files = sorted({name.partition("::")[0] for name in tests if "::" in name}) or patched
    words = {"files": shlex.join(files), "tests": shlex.join(labels(tests, patched, {*repo_files, *patched}))}
    return re.sub(r"\{(files|tests)\}", lambda found: words[found[1]], task.test)


def labels(tests: Sequence[str], patched: Sequence[str], repo_files: Collection[str]) -> list[str]:
    """No runner finds a test by its docstring, so the patched modules are run whole in place of such names."""
    names = [dotted(name) for name in tests]
    described = {name for name in names if " " in name and "::" not in name}
    modules = [module_of(path, repo_files) for path in patched if path.endswith(".py") and "__init__" not in path]
    if not (described and modules):
        return names
    inside = tuple(f"{module}." for module in modules)
    return [*modules, *(name for name in names if name not in described and not name.startswith(inside))]


def module_of(path: str, repo_files: Collection[str]) -> str:
    """The file's module name, which starts at the outermost package around it."""
    file = PurePosixPath(path)
    root = next((folder for folder in file.parents if str(folder / "__init__.py") not in repo_files), PurePosixPath())
    return ".".join(file.relative_to(root).with_suffix("").parts)


def dotted(name: str) -> str:
    """Turns unittest's `test (module.Class)`, or since 3.11 `test (module.Class.test)`, into a dotted name."""
    found = UNITTEST.fullmatch(name)
    return f"{found[2].removesuffix(f'.{found[1]}')}.{found[1]}" if found else name


def unmet(task: Task, tests: Sequence[Test]) -> list[str]:
    """The task's tests that did not pass, including those that were not seen to run.

    SWE-bench cuts some names at a space, gives some no file, and names a unittest test by its docstring's first line.
    Where several tests go by one such name, all must pass.
    """
    exact = {test.name: {test.outcome} for test in tests}
    aliased: defaultdict[str, set[str]] = defaultdict(set)
    for test in tests:
        for alias in filter(None, (test.name.partition(" ")[0], test.name.rpartition("::")[2], test.description)):
            aliased[alias].add(test.outcome)
    allowed = dict.fromkeys(task.pass_to_pass, frozenset({"passed", "skipped"}))
    allowed |= dict.fromkeys(task.fail_to_pass, frozenset({"passed"}))
    return [
        name for name, fine in allowed.items() if not fine >= (exact.get(dotted(name)) or aliased[name] or {"unseen"})
    ]
