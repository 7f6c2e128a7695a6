"""Finds a Python on this machine that the project supports."""

import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .proposal import Toolchain
from .tree import Tree, table

MINORS = range(8, 20)
REPORT = "import sys; print(sys.version_info[1], sys.executable)"
TIMEOUT = 20


@dataclass(frozen=True)
class Interpreter:
    command: str = "python3"
    missing: tuple[Toolchain, ...] = ()


def find(tree: Tree, path: str) -> Interpreter:
    allowed = _allowed_minors(tree)
    pin = tree.nearest(".python-version")
    pinned = [int(minor) for minor in re.findall(r"(?m)^3\.(\d+)", tree.text(pin))[:1] if int(minor) in allowed]
    for version in [*(f"3.{minor}" for minor in pinned), "3", *(f"3.{minor}" for minor in allowed)]:
        minor, executable = _ask(version, path)
        if minor in allowed:
            # In the repo, a version manager's `python3` would follow the pin, to a version that may not be installed.
            return Interpreter("python3" if version == "3" and not pin else shlex.quote(executable))
    wanted = f"3.{(pinned or allowed)[0]}"
    how = f"Run `uv python install {wanted}`, or get it from https://www.python.org/downloads."
    return Interpreter(f"python{wanted}", (Toolchain(f"Python {wanted}", how),))


def _allowed_minors(tree: Tree) -> list[int]:
    project = tree.data("pyproject.toml")
    in_setup = re.search(r"python_requires\s*=\s*(.*)", tree.text("setup.cfg") + tree.text("setup.py"))
    stated = table(project, "project").get("requires-python") or table(project, "tool", "poetry", "dependencies").get(
        "python", in_setup[1] if in_setup else ""
    )
    allowed = list(MINORS)
    for operator, number, patch in re.findall(r"([<>=~^!]*)\s*\b3\.(\d+)(\.[\d*]+)?", str(stated).split("|")[-1]):
        minor = int(number)
        if operator in (">", ">=", "^") or (operator == "~=" and not patch):
            allowed = [other for other in allowed if other >= minor]
        elif operator in ("<", "<="):
            allowed = [other for other in allowed if other < minor + (operator == "<=")]
        elif operator != "!=":
            allowed = [other for other in allowed if other == minor]
    return allowed or list(MINORS)


def _ask(version: str, path: str) -> tuple[int, str]:
    """Returns the minor version and the real path of `python<version>`, or zero if it does not run."""
    if not (program := shutil.which(f"python{version}", path=path)):
        return 0, ""
    env = {"PATH": path, "HOME": str(Path.home())} | ({"PYENV_VERSION": version} if "." in version else {})
    try:
        output = subprocess.check_output(
            [program, "-I", "-c", REPORT], cwd="/", env=env, text=True, timeout=TIMEOUT, stderr=subprocess.DEVNULL
        )
        minor, executable = output.strip().split(" ", 1)
        return int(minor), executable
    except (OSError, subprocess.SubprocessError, ValueError):
        return 0, ""
