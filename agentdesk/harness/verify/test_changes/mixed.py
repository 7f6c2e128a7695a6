"""Files that hold both the product and the tests' side. Each function gives `kept` with the tests' side of `source`."""

import configparser
import io
import json
import posixpath
import re
import tomllib
from collections.abc import Collection, Sequence
from typing import Any

import tomli_w

from .commands import Reach
from .trees import split_rust, split_vite

Key = Sequence[str]
PYTHON_TOOLS = ("coverage", "ruff", "mypy", "pyright", "pylint", "flake8", "black", "isort", "tox", "pycodestyle")
PYPROJECT = [("tool", "pytest"), ("project", "entry-points", "pytest11"), ("tool", "poetry", "plugins", "pytest11")]
CARGO = [("test",), ("lints",), ("profile", "test"), ("package", "autotests")]
CARGO += [("lib", key) for key in ("test", "doctest", "harness")]
PACKAGE = ("jest", "mocha", "ava", "tap", "c8", "nyc", "babel", "eslintConfig", "eslintIgnore", "prettier", "xo")
MIXED = re.compile(r"pyproject\.toml|Cargo\.toml|package\.json|setup\.cfg|tox\.ini|vite\.config\.[cm]?[jt]s|.*\.rs")


def is_mixed(path: str) -> bool:
    return bool(MIXED.fullmatch(posixpath.basename(path)))


def merged(path: str, kept: str, source: str, reach: Reach, tools: Collection[str]) -> str:
    """A file that does not parse is swapped whole, since it may be a link to settings that do."""
    name = posixpath.basename(path)
    keys: Sequence[Key]
    try:
        if name.endswith(".rs"):
            return with_rust_tests(kept, source)
        if name.startswith("vite."):
            return with_vite_tests(kept, source)
        if name == "package.json":
            keys = [(key,) for key in PACKAGE] + [("scripts", s) for s in sorted(reach.package_scripts.get(path, ()))]
            data = json.loads(kept)
            return json.dumps(data, indent=2) + "\n" if copy(data, json.loads(source or "{}"), keys) else kept
        used = [tool for tool in PYTHON_TOOLS if tool in tools]
        if name.endswith(".toml"):
            keys = CARGO if name == "Cargo.toml" else [*PYPROJECT, *(("tool", tool) for tool in used)]
            data = tomllib.loads(kept)
            return tomli_w.dumps(data) if copy(data, tomllib.loads(source), keys) else kept
        return with_sections(kept, source, used)
    except (ValueError, RecursionError, configparser.Error):
        return source


def copy(into: Any, source: Any, keys: Sequence[Key]) -> bool:
    """Says whether anything changed."""
    differing = [key for key in keys if value_at(into, key) != value_at(source, key)]
    for key in differing:
        table = into
        for part in key[:-1]:
            table = table.setdefault(part, {}) if isinstance(table, dict) else None
        if not isinstance(table, dict):
            raise ValueError(f"{key} is not in a table")
        if (value := value_at(source, key)) is None:
            del table[key[-1]]
        else:
            table[key[-1]] = value
    return bool(differing)


def value_at(data: Any, key: Key) -> Any:
    for part in key:
        data = data.get(part) if isinstance(data, dict) else None
    return data


def with_sections(kept: str, source: str, tools: Sequence[str]) -> str:
    data, original = sections(kept), sections(source)
    wanted = ("pytest", "tool:pytest", *tools, *(["testenv"] if "tox" in tools else []))
    keys: list[Key] = [("options.entry_points", "pytest11")]
    for name, options in (data | original).items():
        if name.startswith("testenv") and "tox" in tools:
            keys += [(name, key) for key in options | data.get(name, {}) if key not in ("deps", "extras")]
        elif name.startswith(wanted):
            keys.append((name,))
    if not copy(data, original, keys):
        return kept
    parser, text = ini_parser(), io.StringIO()
    parser.read_dict(data)
    parser.write(text)
    return text.getvalue()


def ini_parser() -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser(strict=False)
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    return parser


def sections(text: str) -> dict[str, dict[str, str]]:
    (parser := ini_parser()).read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def with_rust_tests(kept: str, source: str) -> str:
    (code, tests), (_, wanted) = split_rust(kept), split_rust(source)
    return kept if tests == wanted else f"{code.rstrip()}\n\n{wanted}\n"


def with_vite_tests(kept: str, source: str) -> str:
    (before, tests, after), (_, wanted, _) = split_vite(kept), split_vite(source)
    if tests == wanted:
        return kept
    return before + (wanted or "test: {}") + after if tests else source
