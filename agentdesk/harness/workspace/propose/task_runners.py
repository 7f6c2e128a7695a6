"""Reads the environments of tox, nox and Hatch as jobs that install packages and then run commands."""

import ast
import re
import shlex
from collections.abc import Iterator
from typing import Any

from .commands import Command, parse
from .tree import Tree, items, strings, table

NOT_A_CHECK = re.compile(r"doc|release|publish|build|bench|update|fix|downstream|integration|profil")
CONDITION = re.compile(r"([\w!{},.-]+):\s+(.*)")
SUBSTITUTIONS = {
    r"\{(?:posargs|args)(?::([^{}]*))?\}|(?<!\S)\[\]": r"\1",
    r"\{env:\w+:([^{}]*)\}": r"\1",
    r"\{(?:toxinidir|tox_root)\}": ".",
    r"\{env_?python\}": "python",
    r"\{env_?bin_?dir\}/": "",
    r"\{/\}": "/",
}


def tox(tree: Tree) -> Iterator[list[Command]]:
    config = tree.data("tox.toml") or table(tree.data("pyproject.toml"), "tool", "tox")
    sections = tree.data("tox.ini") or tree.data("setup.cfg")
    base = table(sections, "testenv") or table(config, "env_run_base")
    named = {name: section for name, section in sections.items() if name.startswith("testenv:")} | table(config, "env")
    for section in [{}, *(table(section) for name, section in named.items() if not NOT_A_CHECK.search(name))]:
        settings = {key.replace("_", ""): _tox_lines(key, value, sections) for key, value in (base | section).items()}
        if settings.get("changedir", ["."]) != ["."]:
            settings["commands"] = []
        pairs = (line.partition("=") for line in settings.get("setenv", []))
        env = {name.strip(): value.strip() for name, _, value in pairs}
        script = "\n".join(settings.get("commandspre", []) + settings.get("commands", []))
        wanted = [_install(settings.get("deps", []), settings.get("extras", []), settings.get("dependencygroups", []))]
        yield wanted + parse(script, env)


def _tox_lines(key: str, value: Any, sections: dict[str, Any]) -> list[str]:
    if isinstance(value, dict):
        value = [f"{name}={text}" for name, text in value.items() if isinstance(text, str)]
    lines = [line if isinstance(line, str) else shlex.join(_tox_words(line)) for line in items(value)]
    text = re.sub(r"\{\[(.+?)\](\w+)\}", lambda match: table(sections, match[1]).get(match[2], ""), "\n".join(lines))
    kept = []
    for line in _substitute(text).replace("\\\n", " ").splitlines():
        if not (conditional := CONDITION.fullmatch(line.strip())):
            kept.append(line.strip().removeprefix("- "))
        elif re.search(r"\d", conditional[1]) and not re.match(r"py(py|\d|\{)", conditional[1]):
            # The factor picks a version of a dependency. The groups or files for several versions would conflict.
            if key == "deps" and not conditional[2].startswith("-"):
                kept.append(re.split(r"[<>=~!]=|[<>]", conditional[2])[0])
        elif re.match(r"!|tests?\b", conditional[1]) or (key == "extras" and not NOT_A_CHECK.search(line)):
            kept.append(conditional[2])
    return [line for line in kept if line]


def _tox_words(command: Any) -> list[str]:
    return [word for part in items(command) for word in strings(table(part).get("default", part))]


def _substitute(text: str) -> str:
    for pattern, replacement in SUBSTITUTIONS.items():
        text = re.sub(pattern, replacement, text)
    return text


def _install(packages: list[str], extras: list[str], groups: list[str]) -> Command:
    words = ["pip", "install"]
    for line in packages:
        line = line.partition(" #")[0].strip()
        words += line.split() if line.startswith("-") else [line]
    words += [f".[{extra}]" for extra in extras]
    return Command((*words, *(f"--group={name.strip()}" for group in groups for name in group.split(","))))


def hatch(tree: Tree) -> Iterator[list[Command]]:
    envs = table(tree.data("hatch.toml"), "envs") or table(tree.data("pyproject.toml"), "tool", "hatch", "envs")
    for name in envs:
        if not NOT_A_CHECK.search(name):
            env = table(envs, name)
            packages = strings(env.get("dependencies")) + strings(env.get("extra-dependencies"))
            script = "\n".join(line for lines in table(env, "scripts").values() for line in strings(lines))
            yield [_install(packages, strings(env.get("features")), []), *parse(_substitute(script))]


def nox(tree: Tree) -> Iterator[list[Command]]:
    try:
        module = ast.parse(tree.text("noxfile.py"))
    except (SyntaxError, ValueError, RecursionError):
        return
    for session in module.body:
        if isinstance(session, ast.FunctionDef) and session.decorator_list and not NOT_A_CHECK.search(session.name):
            calls = [node for node in ast.walk(session) if isinstance(node, ast.Call)]
            yield [command for call in sorted(calls, key=lambda call: call.lineno) for command in _nox_call(call)]


def _nox_call(call: ast.Call) -> list[Command]:
    method = call.func.attr if isinstance(call.func, ast.Attribute) else ""
    known = [arg for arg in call.args if not isinstance(arg, ast.Starred)]
    words = [str(arg.value) if isinstance(arg, ast.Constant) else "$UNKNOWN" for arg in known]
    if method == "dependency_groups":
        return [_install([], [], words[1:])]
    prefix = {"install": "pip install ", "run": "", "run_install": ""}.get(method)
    return [] if prefix is None else parse(prefix + shlex.join(words))
