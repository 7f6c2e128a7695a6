"""Matches paths against a user's patterns, which are written like the lines of a .gitignore."""

import re
from collections.abc import Iterable
from functools import lru_cache

from pathspec import GitIgnoreSpec


def matches(patterns: Iterable[str], path: str) -> bool:
    """The path is relative to the repository's root. No patterns match nothing."""
    spec = compiled(tuple(patterns))
    return not path.startswith(("/", "../")) and spec.match_file(path)


@lru_cache(maxsize=64)
def compiled(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(filter(is_valid, map(anchored, patterns)))


def is_valid(pattern: str) -> bool:
    """As in git, a malformed pattern matches nothing."""
    try:
        GitIgnoreSpec.from_lines([pattern])
    except (ValueError, re.error):
        return False
    return True


def anchored(pattern: str) -> str:
    """Git gives `./src` and `.` no meaning, and people write them for `/src` and for everything."""
    pattern = re.sub(r"^(!?)\.(/+|$)", r"\1/", pattern.strip())
    return "**" if pattern == "/" else pattern
