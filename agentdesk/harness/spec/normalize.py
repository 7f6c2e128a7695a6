"""Reads an option's value as people and their editors type it."""

import re
from collections.abc import Iterable
from itertools import islice

from agentdesk.harness.errors import UserError

PATTERNS = ("scope", "protected")
PATHS = (*PATTERNS, "files")
COMMANDS = ("setup", "quick_check")
NO_COMMAS = (*PATHS, "approve", "network", "services")  # in the others, a comma with no space after it is text
CURLY = "“”„‘’‚«»"
SWITCH = {"true": "on", "yes": "on", "false": "off", "no": "off"}
BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")
MAX_WORDS = 1000
MAX_PATTERN = 4096  # characters


def unquoted(key: str, text: str) -> str:
    """Phones and word processors curl quotes, which YAML then takes for text."""
    if not (text := text.strip()).startswith(tuple(CURLY)):
        return text
    if not (found := re.fullmatch(rf"[{CURLY}]([^“”«»]*)[{CURLY}\"']", text)):
        raise UserError(f"The option '{key}' has curly quotes around {text}. Type straight ones.")
    return found[1]


def words(key: str, value: str | list[str]) -> list[str]:
    """A rule that was misread would guard nothing, so what could mean two things is refused."""
    if isinstance(value, str):
        value = re.findall(r"(?:\{[^{}]*\}|[^,])+", value) if key in NO_COMMAS else re.split(r",\s+", value)
        for word in map(str.strip, value):
            if key in PATHS and " " in BRACES.sub("", word) and word[0] not in CURLY:
                raise UserError(f"In '{key}', is '{word}' one path or several? Write a list, such as [a, b].")
    found = [word for text in value if (word := unquoted(key, text))]
    return expanded(key, found) if key in PATTERNS else found


def expanded(key: str, patterns: list[str]) -> list[str]:
    """`*.{js,ts}` is two patterns, though git reads it as none."""
    if any(len(pattern) > MAX_PATTERN for pattern in patterns):
        raise UserError(f"The option '{key}' has a pattern of over {MAX_PATTERN:,} characters.")
    while any(map(BRACES.search, patterns)):
        patterns = list(islice((one for pattern in patterns for one in choices(pattern)), MAX_WORDS + 1))
        if len(patterns) > MAX_WORDS:
            raise UserError(f"The option '{key}' has over {MAX_WORDS:,} patterns.")
    return patterns


def choices(pattern: str) -> Iterable[str]:
    if not (found := BRACES.search(pattern)):
        return [pattern]
    return (pattern[: found.start()] + choice.strip() + pattern[found.end() :] for choice in found[1].split(","))


def rates(value: str) -> list[str]:
    return ["0"] if value.lower() == "free" else re.split(r",\s+|\s*/\s*", value.replace("$", ""))


def number(value: str) -> str:
    """`$15`, `200,000`."""
    return re.sub(r"[$,_]", "", value) if re.fullmatch(r"\$?(\d+|[1-9]\d{0,2}([,_]\d{3})+)(\.\d+)?", value) else value
