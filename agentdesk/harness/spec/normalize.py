"""Normalizes option values, allowing for the ways in which people and their editors type them."""

import re

import bracex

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
    """Removes the curly quotes that phones and word processors type, which YAML takes for text."""
    if not (text := text.strip()).startswith(tuple(CURLY)):
        return text
    if not (found := re.fullmatch(rf"[{CURLY}]([^“”«»]*)[{CURLY}\"']", text)):
        raise UserError(f"The option '{key}' has curly quotes around {text}. Type straight ones.")
    return found[1]


def words(key: str, value: str | list[str]) -> list[str]:
    """Splits a list option. Ambiguous text is refused, since a misread rule would protect nothing."""
    if isinstance(value, str):
        value = re.findall(r"(?:\{[^{}]*\}|[^,])+", value) if key in NO_COMMAS else re.split(r",\s+", value)
        for word in map(str.strip, value):
            if key in PATHS and " " in BRACES.sub("", word) and word[0] not in CURLY:
                raise UserError(f"In '{key}', is '{word}' one path or several? Write a list, such as [a, b].")
    found = [word for text in value if (word := unquoted(key, text))]
    return expanded(key, found) if key in PATTERNS else found


def expanded(key: str, patterns: list[str]) -> list[str]:
    """Expands `*.{js,ts}` to two patterns, since git's patterns have no braces."""
    if any(len(pattern) > MAX_PATTERN for pattern in patterns):
        raise UserError(f"The option '{key}' has a pattern of over {MAX_PATTERN:,} characters.")
    found: list[str] = []
    for pattern in patterns:
        unspaced = BRACES.sub(lambda braces: re.sub(r" *([{,}]) *", r"\1", braces[0]), pattern)
        try:
            found += bracex.expand(unspaced, keep_escapes=True, limit=max(1, MAX_WORDS - len(found)))
        except (bracex.ExpansionLimitException, RecursionError):
            raise UserError(f"The option '{key}' has over {MAX_WORDS:,} patterns, or too many braces.") from None
    return found


def rates(value: str) -> list[str]:
    return ["0"] if value.lower() == "free" else re.split(r",\s+|\s*/\s*", value.replace("$", ""))


def number(value: str) -> str:
    """Removes the currency sign and separators from numbers such as `$15` and `200,000`."""
    return re.sub(r"[$,_]", "", value) if re.fullmatch(r"\$?(\d+|[1-9]\d{0,2}([,_]\d{3})+)(\.\d+)?", value) else value
