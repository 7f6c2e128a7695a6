"""Reads a commit's files as seen from the project's folder. A broken file counts as an empty one."""

import configparser
import json
import posixpath
import tomllib
from collections.abc import Callable, Collection
from functools import cache
from typing import Any

import yaml


class Tree:
    def __init__(self, paths: Collection[str], read: Callable[[str], bytes | None], folder: str = "") -> None:
        self.paths, self.read = paths, cache(read)
        self.folder = posixpath.normpath(folder)
        prefix = "" if self.folder == "." else f"{self.folder}/"
        self.names = sorted(path.removeprefix(prefix) for path in paths if path.startswith(prefix))
        self.upwards = ["../" * depth for depth in range(prefix.count("/") + 1)]
        self.root = self.upwards[-1]

    def path(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self.folder, name))

    def __contains__(self, name: str) -> bool:
        return self.path(name) in self.paths

    def has_folder(self, name: str) -> bool:
        prefix = f"{self.path(name)}/"
        return prefix == "./" or any(path.startswith(prefix) for path in self.paths)

    def nearest(self, *names: str) -> str:
        """Returns the first of the names in the project's folder or the closest one above it, or an empty string."""
        return next((up + name for up in self.upwards for name in names if up + name in self), "")

    def text(self, name: str) -> str:
        content = (name in self and self.read(self.path(name))) or b""
        encoding = "utf-16" if content.startswith(b"\xff\xfe") else "utf-8-sig"
        return content.decode(encoding, errors="replace").replace("\r\n", "\n")

    def data(self, name: str) -> dict[str, Any]:
        parsers: dict[str, Callable[[str], Any]] = {"toml": tomllib.loads, "json": json.loads, "ini": _ini, "cfg": _ini}
        try:
            return table(parsers.get("toml" if name == "Pipfile" else name.rpartition(".")[2], _yaml)(self.text(name)))
        except (ValueError, RecursionError, configparser.Error, yaml.YAMLError):
            return {}


def table(data: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def strings(value: Any) -> list[str]:
    return [item for item in items(value) if isinstance(item, str)]


def _ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    return {name: dict(section) for name, section in parser.items()}


def _yaml(text: str) -> Any:
    """Keeps every value a string, so that Python 3.10 does not become 3.1."""
    return yaml.load(text, yaml.BaseLoader)
