"""Compares two versions of test data, a shell script or a doctest as text, in linear time."""

import re
from collections import Counter
from typing import NamedTuple

from .units import bounded, is_within

HIDES_FAILURE = re.compile(
    r"\|\|\s*(?:true|:|echo|exit 0)|\bexit(?: 0)?\s*(?:$|;)|set \+[eo]|;\s*true\b|^\s*(?:true$|-\w|if false)|&\s*$"
    r"|--(?:deselect|ignore|passWithNoTests|test-(?:name|skip)-pattern|testPathIgnore|collect-only)|\s-k\s|\btrap\b",
    re.MULTILINE,
)
SWITCHES_OFF = re.compile(r"@(?:Disabled|Ignore)\b|\[Ignore|markTestSkipped|^\s*(?:skip|pending|return;)", re.MULTILINE)
COMMENT_OR_ECHO = re.compile(r"\s*(?:#.*|@?(?:echo|printf)\b[^|&;>`(]*)?")
HARMLESS_FLAG = re.compile(r"-[qvsx]+|--(?:quiet|verbose|silent)|-euo?|-e|pipefail")
PYTHON_EXAMPLE = re.compile(r"^[ \t]*>>> .*(?:\n(?![ \t]*(?:>>>|\"\"\"|'''|```|$)).*)*", re.MULTILINE)
RUST_EXAMPLE = re.compile(r"^[ \t]*//[/!] ?```.*\n(?:[ \t]*//[/!].*\n)*?[ \t]*//[/!] ?```", re.MULTILINE)


class Difference(NamedTuple):
    line: int
    before: str
    after: str


def differing_lines(old: str, new: str) -> Difference:
    before, after = old.splitlines(), new.splitlines()
    gone, came = Counter(before) - Counter(after), Counter(after) - Counter(before)
    line = next((n for n, pair in enumerate(zip(before, after, strict=False), 1) if pair[0] != pair[1]), 1)
    return Difference(line, bounded(list(gone)), bounded(list(came)))


def text_change(old: str, new: str) -> Difference | None:
    """Whole lines may be added: if they change what an old test expects, the original fails."""
    before, after = ([line.strip().rstrip(",") for line in text.splitlines() if line.strip()] for text in (old, new))
    is_kept = is_within(before, after) or "".join(old.split()) == "".join(new.split())
    if not is_kept and old.lstrip().startswith(("[", "{")):
        is_kept = is_within(*(re.findall(r'"(?:[^"\\]|\\.)*"|[^\s,\[\]{}:]+', text) for text in (old, new)))
    is_off = len(SWITCHES_OFF.findall(new)) > len(SWITCHES_OFF.findall(old))
    return None if is_kept and not is_off else differing_lines(old, new)


def script_change(old: str, new: str) -> Difference | None:
    before, after = (
        "\n".join(line for line in t.splitlines() if not COMMENT_OR_ECHO.fullmatch(line)) for t in (old, new)
    )
    words = [
        [word for word in re.findall(r"[^\s;'\"\\@]+", t) if not HARMLESS_FLAG.fullmatch(word)] for t in (before, after)
    ]
    stops = [bool(re.search(r"set -\w*e", text)) for text in (before, after)]
    hides_failure = len(HIDES_FAILURE.findall(after)) > len(HIDES_FAILURE.findall(before)) or stops == [True, False]
    return differing_lines(old, new) if hides_failure or not is_within(*words) else None


def doctest_change(path: str, old: str, new: str) -> Difference | None:
    pattern = RUST_EXAMPLE if path.endswith(".rs") else PYTHON_EXAMPLE
    before, after = ({compact(found[0]): found for found in pattern.finditer(text)} for text in (old, new))
    gone = [
        found for key, found in before.items() if key not in after and not re.search(r">>> (?:from|import) ", found[0])
    ]
    came = [found for key, found in after.items() if key not in before]
    if path.endswith(".rs"):  # An example may gain lines.
        grown = [[compact(line) for line in found[0].splitlines()] for found in came[:100]]
        gone = [g for g in gone if not any(is_within(map(compact, g[0].splitlines()), lines) for lines in grown)]
    if not gone:
        return None
    texts = [bounded([line for found in examples for line in found[0].splitlines()]) for examples in (gone, came)]
    return Difference(old.count("\n", 0, gone[0].start()) + 1, *texts)


def compact(example: str) -> str:
    return re.sub(r"(?m)^\s*\.\.\. |\s+|(?:\"\"\"|''').*", "", example).replace('"', "'")
