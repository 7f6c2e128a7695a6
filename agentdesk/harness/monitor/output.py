"""Reads a command's output, to remove noise from it and to find what failed.

Every pattern is tried at most once at a place and repeats possessively or within a bound, so time is linear.
"""

import re
from hashlib import blake2b

MAX_READ = 32_000  # characters, half from each end
MAX_LINE = 300
NOISE = re.compile(
    r"""(?=[\d/pPsS])(?<![^\W_T])(?:
      \d{4}-\d\d-\d\d(?:[T\ ][\d:.,]++)? | \d\d?:\d\d(?::\d\d)?(?:[.,]\d++)?(?!\d)   # dates and times
    | 0x[\da-fA-F]{6,}+                                                             # addresses
    | (?:\d++[hm])?\d++(?:\.\d++)?\ ?(?:[nuµm]?s|secs?|(?:milli)?seconds?|mins?|minutes?|(?:it|[kKMG]i?B)/s)\b
    | 1\d{9}(?:\d{3}|\.\d++)?\b                                                     # Unix time
    | /(?:tmp|var/folders)/[^\s:'",)]++
    | (?:pid|PID|process|[sS]eed)[\ =:]{1,3}\d++
    )""",
    re.VERBOSE,
)
LABELLED_TIME = re.compile(r"((?:duration(?:_ms)?|elapsed|took|time)['\"]?[ =:]{1,3})\d[\d.]*+", re.IGNORECASE)
LONG_WORD = re.compile(r"(?<![A-Za-z\d-])[A-Za-z\d-]{8,}+")
SWITCH = re.compile(r"\d(?=-?[A-Za-z])|[A-Za-z](?=-?\d)")
ID_SWITCHES = 3  # between letters and digits; names such as sha256sum have fewer
ERROR = re.compile(r"(?i)(?<!0 )(?<!no )(?:error|exception|fail(?:ed|ure))\b")
LINE_NUMBER = re.compile(r"(?<=[A-Za-z]):\d++(?::\d++)?|\bline \d++|\(\d++,\d++\)")
ABOUT_FAILURE = re.compile(
    r"fail|error|assert|exception|panic|expect|actual|receiv|passed|passing|not ok|[✗✕×●]|\d(?:/| of )\d"
    r"|^e |^\s{0,12}(?:got|want|left|right)\b"
)
FAILURE_COUNT = re.compile(r"(?<![\w.])(\d{1,9}) (?:failed|failing|failures?|errors?)\b|(?:failures|errors)=(\d{1,9})")
FAILED_LINE = re.compile(r"^(?:FAILED|FAIL|--- FAIL|not ok)\b", re.MULTILINE)
PASSING = re.compile(r"\b(?:ok|pass(?:ed|es|ing)?|success\w*+|no (?:issues|errors|problems))\b|[✓✔]", re.IGNORECASE)
NOTE = re.compile(r"\[exit code -?\d+\]")  # the bash tool's last line


def digest(*parts: str) -> str:
    """Hashes the parts. Unlike `hash`, it gives the same result in every process."""
    return blake2b("\0".join(parts).encode(errors="replace"), digest_size=8).hexdigest()


def head_and_tail(text: str) -> str:
    return text if len(text) <= MAX_READ else text[: MAX_READ // 2] + text[-MAX_READ // 2 :]


def normalized(text: str) -> str:
    """Masks times, addresses and the like, which differ between two equal runs. Counts are kept."""
    return LABELLED_TIME.sub(r"\1#", NOISE.sub("#", head_and_tail(text)))


def without_ids(text: str) -> str:
    """Masks words that look generated. If such a word is the whole output, it is the result and is kept."""
    text = head_and_tail(text)
    if len(text.split(maxsplit=1)) < 2:
        return text
    return LONG_WORD.sub(lambda word: "#" if len(SWITCH.findall(word[0])) >= ID_SWITCHES else word[0], text)


def reports_error(text: str) -> bool:
    return bool(ERROR.search(text[-500:]))


def failure_lines(text: str) -> list[str]:
    """The lines that say what failed, without the source and debugging prints around them, which edits change."""
    lines = [line[:MAX_LINE] for line in head_and_tail(text).splitlines() if line.strip() and not NOTE.fullmatch(line)]
    return [line for line in lines[:-1] if ABOUT_FAILURE.search(line.lower())] + lines[-1:]


def signature(lines: list[str]) -> str:
    """Identifies a failure regardless of its line numbers, the width of its banners and the order of its tests."""
    text = LINE_NUMBER.sub("", normalized(without_ids("\n".join(lines))))
    return digest(*sorted(line.strip("=_- ") for line in text.splitlines()))


def count_failures(text: str) -> int:
    """How many failures the output reports, or zero if it does not say."""
    text = head_and_tail(text)
    summary = next(filter(None, map(FAILURE_COUNT.findall, reversed(text[-2000:].splitlines()))), [])
    return sum(int(before or after) for before, after in summary) or len(FAILED_LINE.findall(text))


def looks_passing(text: str) -> bool:
    return bool(PASSING.search(text[-500:]))


def excerpt(lines: list[str], most: int = 6) -> str:
    return "\n".join(line[:MAX_LINE] for line in lines[-most:])
