"""Reads the jobs of GitHub Actions and GitLab CI that check a change."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from .commands import Command, Job, parse
from .tree import Tree, items, strings, table

MAX_ENTRIES = 8
WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
EXPRESSION = re.compile(r"\$\{\{\s*(.*?)\s*\}\}")
DELIVERY = re.compile(r"(?i)release|publish|deploy|pages|\bdocs?\b|bench|fuzz|codeql|nightly|downstream|autofix|e2e")
ON_A_CHANGE = {"push", "pull_request", "workflow_call", "merge_group"}
OTHER_SYSTEM = re.compile(r"(?i)(==|startsWith\(|contains\()[^&|]*(windows|macos)")
ACTIONS = {
    "pre-commit/action": "pre-commit run",
    "prek-action": "pre-commit run",
    "ruff-action": "ruff check",
    "psf/black": "black --check .",
    "pyright-action": "pyright",
    "golangci-lint-action": "golangci-lint run",
    "staticcheck-action": "staticcheck ./...",
}


def ci_jobs(tree: Tree) -> Iterator[Job]:
    for path in sorted(filter(WORKFLOW.fullmatch, tree.paths), key=lambda path: ("test" not in path, path)):
        workflow = tree.data(tree.root + path)
        if ON_A_CHANGE.isdisjoint(table(workflow, "on") or strings(workflow.get("on"))):
            continue
        for name, job in table(workflow, "jobs").items():
            title = f"{posixpath.basename(path)} {name}"
            is_checking = not DELIVERY.search(title) or (re.search("test|lint", name) and not DELIVERY.search(name))
            if is_checking and table(job) and not re.match("windows|macos", str(job.get("runs-on"))):
                for matrix in _matrix_entries(tree, job):
                    yield Job(list(_commands(tree, workflow, job, matrix)))
    gitlab = tree.data(f"{tree.root}.gitlab-ci.yml")
    for name, job in gitlab.items():
        if "script" in table(job) and not DELIVERY.search(name):
            lines = strings(job.get("before_script", gitlab.get("before_script"))) + strings(job["script"])
            yield Job(list(_in_folder(tree, ".", parse("\n".join(lines)))))


def _commands(tree: Tree, workflow: dict[str, Any], job: dict[str, Any], matrix: dict[str, str]) -> Iterator[Command]:
    defaults = table(workflow, "defaults", "run") | table(job, "defaults", "run")
    for step in _steps(tree, job):
        if OTHER_SYSTEM.search(str(step.get("if"))) or step.get("continue-on-error") == "true":
            continue
        env = table(workflow, "env") | table(job, "env") | table(step, "env")
        env = {name: _fill(value, matrix) for name, value in env.items()}
        known = matrix | {f"env.{name}": value for name, value in env.items()}
        action = next((command for name, command in ACTIONS.items() if name in str(step.get("uses"))), "")
        folder = (defaults | table(step, "with") | step).get("working-directory", ".")
        yield from _in_folder(tree, _fill(folder, known), parse(_fill(step.get("run", action), known), env))


def _steps(tree: Tree, job: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Includes the steps of the repo's own composite actions."""
    for step in map(table, items(job.get("steps"))):
        yield step
        if (action := str(step.get("uses"))).startswith("./"):
            for name in ("action.yml", "action.yaml"):
                yield from map(table, items(table(tree.data(f"{tree.root}{action}/{name}"), "runs").get("steps")))


def _matrix_entries(tree: Tree, job: dict[str, Any]) -> list[dict[str, str]]:
    """Picks each axis's first value, or the project's folder, and then the others of each axis that a command uses."""
    matrix = table(job, "strategy", "matrix")
    scripts = "\n".join(str(step.get("run")) for step in _steps(tree, job))
    first, others = {"github.workspace": "."}, []
    for name, axis in (table(next(iter(items(matrix.get("include"))), None)) | matrix).items():
        key = f"matrix.{name}"
        own = [option for option in strings(axis) if option in (tree.folder, posixpath.basename(tree.folder))]
        # A version from the matrix is often the oldest one, so the installer is left to choose.
        if options := own or ["$VERSION" if re.search(r"\d\.\d", option) else option for option in strings(axis)]:
            first[key] = options[0]
            others += [{key: option} for option in options[1:] if key in scripts and "$VERSION" not in options]
    return [first | other for other in [{}, *others[:MAX_ENTRIES]]]


def _fill(text: Any, known: dict[str, str]) -> str:
    return EXPRESSION.sub(lambda match: known.get(match[1], "$UNKNOWN"), text) if isinstance(text, str) else ""


def _in_folder(tree: Tree, folder: str, commands: list[Command]) -> Iterator[Command]:
    for command in commands:
        if command.words[0] == "cd":
            folder = posixpath.join(folder, *command.words[1:2] or ["$UNKNOWN"])
        elif posixpath.normpath(folder) == tree.folder:
            yield command
