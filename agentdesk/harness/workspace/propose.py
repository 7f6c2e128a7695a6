"""Proposes a project's setup and checks from its files. It runs nothing, and proposes nothing when unsure."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from agentdesk.harness.workspace.store import Store

TEST_GROUPS = ("test", "tests", "testing", "dev")
REQUIREMENTS = re.compile(r"(requirements([-_/](base|tests?|testing|dev))?|(tests?|dev)[-_/]requirements)\.txt")
PYTHON_TEST = re.compile(r"(^|/)(test[^/]*|[^/]*_test)\.py$")
PYTHON_PROJECT = ("pyproject.toml", "setup.py", "setup.cfg", "manage.py")
SAMPLED_TESTS = 5
PIP = ".venv/bin/pip install"


@dataclass(frozen=True)
class Proposal:
    setup: str = ""
    checks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Tree:
    names: Collection[str]
    read: Callable[[str], bytes | None]

    def text(self, path: str) -> str:
        return ((path in self.names and self.read(path)) or b"").decode("utf-8-sig", errors="replace")

    def parsed(self, path: str, parse: Callable[[str], Any]) -> Any:
        try:
            return parse(self.text(path))
        except (ValueError, RecursionError, configparser.Error):
            return {}


def propose(store: Store, commit: str) -> Proposal:
    tree = Tree(store.files(commit), lambda path: store.read(commit, path))
    found = [proposal for guess in (_python, _node, _rust, _go) if (proposal := guess(tree))]
    # A package.json that only holds a formatter is no reason to install it for another language's tests.
    found = [proposal for proposal in found if proposal.checks] or found
    checks = tuple(check for proposal in found for check in proposal.checks)
    return Proposal(" && ".join(proposal.setup for proposal in found if proposal.setup), checks or _make(tree))


def _table(data: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def _ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    return {name: dict(section) for name, section in parser.items()}


def _python(tree: Tree) -> Proposal | None:
    requirements = sorted(name for name in tree.names if REQUIREMENTS.fullmatch(name))
    tests = sorted(name for name in tree.names if PYTHON_TEST.search(name))
    declared = requirements or any(name in tree.names for name in PYTHON_PROJECT)
    if not declared and (not tests or any(name in tree.names for name in ("package.json", "Cargo.toml", "go.mod"))):
        return None
    runner = _python_runner(tree, tests, requirements)
    steps = _python_setup(tree, requirements, needs_pytest=runner.startswith("-m pytest"))
    return Proposal(" && ".join(steps), (f".venv/bin/python {runner}",) if runner else ())


def _python_runner(tree: Tree, tests: list[str], requirements: list[str]) -> str:
    if not tests:
        return ""
    settings = "".join(map(tree.text, ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", *requirements)))
    if "pytest" in settings or any(name.endswith(("pytest.ini", "conftest.py")) for name in tree.names):
        return "-m pytest -q"
    if "django" in tree.text("manage.py").lower():
        return "manage.py test"
    sample = [text for text in map(tree.text, tests[:SAMPLED_TESTS]) if "def test" in text]
    folders = {name.rpartition("/")[0] for name in tests}
    plain = all("TestCase" in text and not re.search(r"(?m)^def test|pytest", text) for text in sample)
    if sample and plain and all(name.rpartition("/")[2].startswith("test") for name in tests):
        if all(not folder or ("/" not in folder and f"{folder}/__init__.py" in tree.names) for folder in folders):
            return "-m unittest discover"
        if folders in ({"tests"}, {"test"}):
            return f"-m unittest discover -s {folders.pop()}"
    return "-m pytest -q" if sample else ""


def _python_setup(tree: Tree, requirements: list[str], needs_pytest: bool) -> list[str]:
    project = tree.parsed("pyproject.toml", tomllib.loads)
    extras = _table(project, "project", "optional-dependencies")
    extras = extras or _table(tree.parsed("setup.cfg", _ini), "options.extras_require")
    extra = next((name for name in TEST_GROUPS if name in extras), "")
    group = next((name for name in TEST_GROUPS if name in _table(project, "dependency-groups")), "")
    if "uv.lock" in tree.names:
        sync = "uv sync" + (f" --extra {extra}" if extra else "") + (f" --group {group}" if group else "")
        return [sync, *(["uv pip install pytest"] if needs_pytest and '"pytest"' not in tree.text("uv.lock") else [])]
    if "poetry.lock" in tree.names or _table(project, "tool", "poetry"):
        install = "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install" + (f" --extras {extra}" if extra else "")
        missing = needs_pytest and "pytest" not in tree.text("pyproject.toml")
        return [install, *([f"{PIP} pytest"] if missing else [])]
    wanted = [f"-r {name}" for name in requirements]
    if "setup.py" in tree.names or _table(project, "build-system") or _table(project, "project"):
        wanted.append(f"-e '.[{extra}]'" if extra else "-e .")
    wanted += [f"--group {group}"] * bool(group) + ["pytest"] * needs_pytest
    newer_pip = [f"{PIP} 'pip>=25.1'"] if group else []  # the first with --group
    return ["python3 -m venv .venv", *newer_pip, *([f"{PIP} {' '.join(wanted)}"] if wanted else [])]


def _node(tree: Tree) -> Proposal | None:
    if not (package := _table(tree.parsed("package.json", json.loads))):
        return None
    if "pnpm-lock.yaml" in tree.names:
        setup = "pnpm install --frozen-lockfile"
    elif "yarn.lock" in tree.names:
        setup = (
            "yarn install --immutable" if "__metadata:" in tree.text("yarn.lock") else "yarn install --frozen-lockfile"
        )
    elif "package-lock.json" in tree.names or "npm-shrinkwrap.json" in tree.names:
        setup = "npm ci"
    elif (manager := str(package.get("packageManager")).partition("@")[0]) in ("pnpm", "yarn"):
        setup = f"{manager} install"
    else:
        setup = "npm install --no-package-lock"
    test = _table(package, "scripts").get("test")
    usable = isinstance(test, str) and test and not re.search(r"no test specified|--watch(All)?(\s|$)", test)
    return Proposal(setup, (f"{setup.split()[0]} test",) if usable else ())


def _rust(tree: Tree) -> Proposal | None:
    if "Cargo.toml" not in tree.names:
        return None
    is_workspace = "workspace" in tree.parsed("Cargo.toml", tomllib.loads)
    return Proposal("cargo fetch", ("cargo test --workspace" if is_workspace else "cargo test",))


def _go(tree: Tree) -> Proposal | None:
    return Proposal("go mod download", ("go test ./...",)) if "go.mod" in tree.names else None


def _make(tree: Tree) -> tuple[str, ...]:
    rules = "\n".join(map(tree.text, ("GNUmakefile", "makefile", "Makefile")))
    return tuple(f"make {goal}" for goal in ("test", "check") if re.search(rf"(?m)^{goal}\s*:(?!:?=)", rules))[:1]
