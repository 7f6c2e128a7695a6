"""Finds the syntax colours of some lines of a file."""

import posixpath
import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import accumulate

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import STANDARD_TYPES, Name, Operator, Punctuation, Text

Tokens = list[tuple[str, str]]  # each is a CSS class and its text
FROM_TOP = 100_000  # characters that are lexed to reach a line; further down, the reader would wait too long
AROUND = 10_000  # characters before and after a line in which its string or comment may begin and end
TOP_LEVEL = re.compile(r"(?<=\n\n)[\w@].*[:{(;]$", re.MULTILINE)
PLAIN = (Text, Text.Whitespace, Name, Operator, Punctuation)


@lru_cache(maxsize=500)
def lexer_for(path: str) -> Lexer | None:
    found = find_lexer_class_for_filename(posixpath.basename(path))
    return found() if found else None


def colours(source: str, numbers: Collection[int], lexer: Lexer) -> dict[int, Tokens]:
    """Lexes the lines with the text around them, since a line may be inside a string or a comment."""
    source = source.replace("\r\n", "\n") + "\n"
    starts = [0, *accumulate(len(line) + 1 for line in source.split("\n"))]
    wanted = {number for number in numbers if 0 < number < len(starts)}
    found: dict[int, Tokens] = {number: [] for number in wanted}
    for start, end in stretches(source, [(starts[number - 1], starts[number]) for number in sorted(wanted)]):
        number, last = source.count("\n", 0, start) + 1, source.count("\n", 0, end)
        for _, kind, text in lexer.get_tokens_unprocessed(source[start : end + AROUND]):
            for step, part in enumerate(text.split("\n")):
                number += step > 0
                if part and number <= last and number in wanted:
                    known = next(one for one in reversed(kind.split()) if one in STANDARD_TYPES)
                    found[number].append(("" if known in PLAIN else STANDARD_TYPES[known], part))
            if number > last:
                break
    return found


def stretches(source: str, lines: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Yields the parts to lex. Far down a file, one begins at a top-level statement, as in an editor."""
    start = end = 0
    for first, last in lines:
        if last - first > AROUND:
            continue  # a minified line
        if first > max(FROM_TOP, end + AROUND):
            if end:
                yield start, end
            above = [found.start() for found in TOP_LEVEL.finditer(source, first - AROUND, first)]
            start = above[-1] if above else first
        end = last
    if end:
        yield start, end
