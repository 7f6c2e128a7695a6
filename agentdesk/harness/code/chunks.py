"""Splits a file at its definitions into chunks that are small enough to embed."""

from itertools import pairwise
from typing import NamedTuple

from .symbols import outline
from .words import PART

MAX_LINES = 40
MIN_WORDS = 6


class Chunk(NamedTuple):
    first: int
    last: int
    title: str
    text: str  # names are split into words, since the model learned from prose


def chunks(text: str, suffix: str) -> list[Chunk]:
    lines, symbols = text.split("\n"), outline(text, suffix).symbols
    titles = {1: ""}
    for symbol in symbols:
        owner = f"{symbols[symbol.parent].name}: " if symbol.parent >= 0 else ""
        titles[with_comments(lines, symbol.line)] = owner + symbol.signature
    found = []
    for start, end in pairwise([*sorted(titles), len(lines) + 1]):
        for first in range(start, end, MAX_LINES):
            last = min(first + MAX_LINES, end) - 1
            parts = PART.findall("\n".join([titles[start], *lines[first - 1 : last]]))
            if len(parts) >= MIN_WORDS:
                found.append(Chunk(first, last, titles[start], " ".join(parts)))
    return found


def with_comments(lines: list[str], line: int) -> int:
    """The first line of the comments and decorators above a definition, which often say what it is for."""
    while line > 1 and lines[line - 2].lstrip().startswith(("#", "//", "/*", "*", "@")):
        line -= 1
    return line
