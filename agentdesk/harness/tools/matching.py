"""Finds the text that an edit replaces. It works on bytes, so that all outside the match stays as it was."""

import difflib
import re
from collections import Counter
from dataclasses import dataclass

from agentdesk.harness.sandbox import clean
from agentdesk.harness.tool import Mistake, Unmatched

MAX_PLACES = 10
MAX_BLOCK = 40  # lines shown of the closest block
MAX_COMPARED = 5000  # lines that are compared by similarity
NEWLINE = re.compile(rb"\r?\n")


@dataclass(frozen=True)
class Edit:
    data: bytes
    where: str


def replace(data: bytes, old: str, new: str, everywhere: bool = False) -> Edit:
    if not old:
        raise Mistake("old_str is empty. To insert, give a neighbouring line and repeat it in new_str.")
    if old == new:
        raise Mistake("old_str and new_str are the same, so nothing would change.")
    if not new.isascii() and data.decode(errors="ignore").encode() != data:
        raise Mistake("The file is not UTF-8, so new_str must be ASCII. Or write it with a script, in its encoding.")
    # read_file shows no carriage returns, so a line break matches either kind. Overlapping matches count.
    pattern = rb"\r?\n".join(map(re.escape, NEWLINE.split(old.encode())))
    spans = [found.span() for found in re.finditer(pattern, data)]
    if not spans:
        raise Unmatched(not_found(data, old))
    if not everywhere and (again := re.compile(pattern).search(data, spans[0][0] + 1 + old.startswith(("\n", "\r")))):
        starts = sorted({again.start(), *(start for start, _ in spans)})
        raise Unmatched(
            f"old_str matches {len(starts)} times, at {places(data, starts)}. "
            "Include a neighbouring line to single one out, or pass replace_all=true."
        )
    pieces, done = [], 0
    for start, end in spans:
        pieces += [data[done:start], with_endings(new.encode(), data, start, end)]
        done = end
    return Edit(b"".join([*pieces, data[done:]]), places(data, [start for start, _ in spans]))


def with_endings(new: bytes, data: bytes, start: int, end: int) -> bytes:
    """The new lines end as the ones that they replace did, and any more as the last of those, or its neighbour."""
    if b"\r" in new or b"\n" not in new:
        return new
    following = NEWLINE.search(data, end)
    nearby = following[0] if following else b"\r\n" if b"\r\n" in data else b"\n"
    endings = NEWLINE.findall(data, start, end) or [nearby]
    *lines, last = new.split(b"\n")
    return b"".join(line + endings[min(i, len(endings) - 1)] for i, line in enumerate(lines)) + last


def places(data: bytes, starts: list[int]) -> str:
    numbers = ", ".join(str(data.count(b"\n", 0, start) + 1) for start in starts[:MAX_PLACES])
    return f"line{'s' * (len(starts) > 1)} {numbers}{' and more' * (len(starts) > MAX_PLACES)}"


def not_found(data: bytes, old: str) -> str:
    lines = [line.decode(errors="replace") for line in NEWLINE.split(data)]
    wanted = old.strip("\n").splitlines() or [old]
    start = closest(lines, wanted)
    if start is None:
        return "old_str is not in the file, and nothing is close to it. Read the file again."
    block = lines[start : start + min(len(wanted), MAX_BLOCK)]
    shown = "\n".join(f"{number}\t{line[:500]}" for number, line in enumerate(block, start + 1))
    pairs = enumerate(zip(block, wanted, strict=False), start + 1)
    hints = [
        f"\nLine {n} is {here[:200]!r}\nbut you sent {sent[:200]!r}" for n, (here, sent) in pairs if sent not in here
    ]
    return clean(f"old_str is not in the file. The closest block:\n{shown}{''.join(hints[:1])}")


def closest(lines: list[str], wanted: list[str]) -> int | None:
    """Each wanted line votes for where the block would start, and a rare line's vote counts for more."""
    where: dict[str, list[int]] = {}
    for number, line in enumerate(lines):
        where.setdefault(line.strip(), []).append(number)
    votes: Counter[int] = Counter()
    for offset, line in enumerate(wanted[:MAX_BLOCK]):
        if (text := line.strip()) and text not in where and len(votes) == 0 and offset < 3:
            short = [other for other in list(where)[:MAX_COMPARED] if len(other) < 500]
            text = next(iter(difflib.get_close_matches(text[:500], short, n=1, cutoff=0.5)), "")
        for number in where.get(text, ()) if text else ():
            votes[max(0, number - offset)] += 1000 // len(where[text]) + 1
    return votes.most_common(1)[0][0] if votes else None
