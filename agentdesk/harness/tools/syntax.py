"""Detects when an edit breaks the syntax of a file that parsed before."""

import json
import posixpath
import re
import sys
import tomllib
import warnings
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import yaml
from ast_grep_py import SgRoot

from agentdesk.harness.code.languages import BY_SUFFIX
from agentdesk.harness.text import clip

MAX_BYTES = 500_000


@dataclass(frozen=True)
class Fault:
    line: int
    text: str


def broken(path: str, before: bytes, after: bytes) -> Fault | None:
    parse = PARSERS.get(posixpath.splitext(path)[1].lower())
    if not parse or max(len(before), len(after)) > MAX_BYTES:
        return None
    try:
        fault = parse(after)
        return fault if fault and not parse(before) else None
    except (RecursionError, MemoryError, ValueError):  # too deep for the parser, or not its kind of text
        return None


def in_python(data: bytes) -> Fault | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(data, "<edit>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return Fault(error.lineno or 1, f"{error.msg} (by Python {sys.version_info.major}.{sys.version_info.minor})")
    return None


def in_json(data: bytes) -> Fault | None:
    try:
        json.loads(data)
    except json.JSONDecodeError as error:
        return Fault(error.lineno, error.msg)
    return None


def in_toml(data: bytes) -> Fault | None:
    try:
        tomllib.loads(data.decode("utf-8-sig"))
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        return Fault(int(line[1]) if line else len(data.splitlines()), str(error).rpartition(" (at ")[0])
    return None


def in_yaml(data: bytes) -> Fault | None:
    try:
        deque(yaml.parse(data, yaml.CBaseLoader), maxlen=0)  # events alone, so that any tag will do
    except yaml.MarkedYAMLError as error:
        return Fault(error.problem_mark.line + 1 if error.problem_mark else 1, str(error.problem))
    except yaml.reader.ReaderError as error:
        return Fault(data.count(b"\n", 0, error.position) + 1, error.reason)
    return None


def in_grammar(language: str, data: bytes) -> Fault | None:
    root = SgRoot(data.decode("utf-8-sig", errors="replace"), language).root()
    # A token that the parser had to make up is a node with no text.
    for node in root.find_all(any=[{"kind": "ERROR"}, {"regex": r"\A\z"}]):
        if node.kind() == "ERROR":
            return Fault(node.range().start.line + 1, f"cannot parse {clip(node.text(), 60)!r}")
        if not node.is_named():
            return Fault(node.range().start.line + 1, f"missing {node.kind()!r}")
    return None


PARSERS: dict[str, Callable[[bytes], Fault | None]] = {
    **{f".{suffix}": partial(in_grammar, language.grammar) for suffix, language in BY_SUFFIX.items()},
    ".css": partial(in_grammar, "css"),
    ".sh": partial(in_grammar, "bash"),
    ".bash": partial(in_grammar, "bash"),
    ".py": in_python,
    ".pyi": in_python,
    ".json": in_json,
    ".toml": in_toml,
    ".yaml": in_yaml,
    ".yml": in_yaml,
}
