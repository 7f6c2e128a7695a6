"""The changed files, each read once for all the rules."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from agentdesk.harness.verify.test_changes import is_test_path
from agentdesk.harness.verify.work import Work

from . import from_python
from .tree import NOTHING, Node

LANGUAGES = {
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".json"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    ".py": "python",
    ".tsx": "tsx",
    ".go": "go",
    ".rs": "rust",
}
DEPENDENCIES = re.compile(r"(?:^|/)(?:node_modules|bower_components|site-packages|\.venv|\.tox)/")
LONG, LARGEST_PARSED = 4000, 1_000_000  # characters
QUOTED = r""""(?:[^"\\\n]|\\.){0,500}+"|'(?:[^'\\\n]|\\.){0,500}+'"""
PYTHON_REMARKS = re.compile(
    rf"""(?P<remark>\#.*|^[ \t]*+r?(\"\"\"|''')[\s\S]*?(?:\2|\Z))|(\"\"\"|''')[\s\S]*?(?:\3|\Z)|{QUOTED}""",
    re.MULTILINE,
)
OTHER_REMARKS = re.compile(rf"(?P<remark>(?<!\\)//.*|(?<![^\s;(){{}}])/\*[\s\S]*?(?:\*/|\Z))|{QUOTED}")
RUST_TESTS = re.compile(r"#\[cfg\(test\)\]\s*mod \w+\s*\{[\s\S]*?(?:\n\}|\Z)")


@dataclass(frozen=True)
class Text:
    path: str
    text: str
    unread: frozenset[int] = frozenset()  # functions that the tree need not hold

    @cached_property
    def language(self) -> str:
        return language_of(self.path)

    @cached_property
    def tree(self) -> Node:
        if not self.text or not self.language or len(self.text) > LARGEST_PARSED:
            return NOTHING
        if self.language == "python":
            return from_python.parse(self.text, self.unread)
        from . import from_others  # a large library, which Python does not need

        return from_others.parse(f"({self.text})" if self.path.endswith(".json") else self.text, self.language)

    @cached_property
    def code(self) -> str:
        """Without comments and docstrings, and with every line in its place."""
        remarks = PYTHON_REMARKS if self.language == "python" else OTHER_REMARKS
        return remarks.sub(lambda match: blank(match) if match["remark"] else match[0], self.text)


@dataclass(frozen=True)
class File:
    path: str
    old: Text
    new: Text
    is_test: bool


@dataclass(frozen=True)
class Diff:
    work: Work
    test_side: frozenset[str]

    def is_test(self, path: str) -> bool:
        return path in self.test_side or is_test_path(path)

    @cached_property
    def files(self) -> list[File]:
        """Those in a language that we read."""
        return [
            self.file(path, without_tests(path, old), without_tests(path, new))
            for path, (old, new) in self.work.texts.items()
            if language_of(path) and not DEPENDENCIES.search(path)
        ]

    def file(self, path: str, old: str, new: str) -> File:
        """Most of a long source file has not changed, and its trees would be most of the run's memory."""
        is_test, same = self.is_test(path), frozenset[int]()
        if not is_test and language_of(path) == "python" and LONG < min(len(old), len(new)) <= LARGEST_PARSED:
            same = from_python.function_hashes(old) & from_python.function_hashes(new)
        return File(path, Text(path, old, same), Text(path, new, same), is_test)

    @cached_property
    def sources(self) -> list[File]:
        return [file for file in self.files if not file.is_test]

    @cached_property
    def tests(self) -> list[File]:
        return [file for file in self.files if file.is_test]


def language_of(path: str) -> str:
    return LANGUAGES.get(posixpath.splitext(path)[1], "")


def blank(match: re.Match[str]) -> str:
    return "\n" * match[0].count("\n")


def without_tests(path: str, text: str) -> str:
    return RUST_TESTS.sub(blank, text) if path.endswith(".rs") else text


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def is_new(key: object, old: Counter[object]) -> bool:
    """Each old one excuses one new one, so that what moved is not new and a copy is."""
    old[key] -= 1
    return old[key] < 0


def squeezed(lines: Iterable[str]) -> Iterator[str]:
    """Lines as they are after any formatter."""
    return ("".join(line.split()).replace("'", '"').rstrip(";,") for line in lines)
