"""Splits identifiers and prose into stemmed words, so that they can be compared."""

import re
from functools import cache

NAME = re.compile(r"[^\W\d]\w+")
PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
ENDING = re.compile(r"(?<=\w{3})(ing|ed|ies|es|(?<!s)s|e|y)$")
FILLER = frozenset(
    NAME.findall(
        "an and are as at be but by can do does done for from has have how if in into is it its means must no not of "
        "on or should so than that the their then there this to was we what when where which will with"
    )
)


def words(text: str) -> list[str]:
    """`parseHTTPHeaders` and "parsing an http header" give the same three."""
    return [word for part in PART.findall(text) if (word := stem(part))]


@cache
def stem(part: str) -> str:
    word = part.lower()
    return "" if len(word) < 2 or word in FILLER else ENDING.sub("", word)


def is_compound(name: str) -> bool:
    """A name of several words is unlikely to appear by chance, unlike `get` or `Value`."""
    return "_" in name.strip("_") or (not name[1:].islower() and not name.isupper())
