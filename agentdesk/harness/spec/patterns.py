"""Matches paths against a user's patterns, which are written like the lines of a .gitignore."""

import posixpath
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


def from_top(folder: str, pattern: str) -> str:
    """Rewrites a pattern for `folder` as one for the repo's top. One that starts with a slash already is."""
    negation, body = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    if body.startswith("/"):
        return pattern
    if f"{body}/".startswith(f"{folder}/"):
        return f"{negation}/{body}"
    at_any_depth = "/" not in body.rstrip("/") and body.rstrip("/") not in (".", "..")
    escaped = re.sub(r"[][*?\\]", r"\\\g<0>", folder)
    path = posixpath.normpath(posixpath.join("/", escaped, "**" * at_any_depth, body))
    return negation + path + "/" * (body.endswith("/") and path != "/")
