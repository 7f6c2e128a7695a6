"""Finds the text that an edit replaces. It works on bytes, so that all outside the match stays as it was."""

import difflib
import io
import re
from codecs import BOM_UTF8 as BOM
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from agentdesk.harness.agent.tool import ToolError, Unmatched
from agentdesk.harness.text import clean, clip

MAX_PLACES = 10
MAX_BLOCK = 40  # lines shown of the closest block
MAX_COMPARED = 5000  # lines that are compared by similarity
NEWLINE = re.compile(rb"\r?\n")
REST_OF_LINE = re.compile(rb"[ \t]*")
BLANKS = b" \t"


@dataclass(frozen=True)
class Edit:
    data: bytes
    where: str
    ignored: str = ""  # the difference that the match overlooked


@dataclass(frozen=True)
class Shift:
    """How the file's indentation differs from what was sent, the same on every line."""

    added: bytes = b""
    removed: bytes = b""

    def apply(self, line: bytes) -> bytes:
        if not line.strip():
            return line
        if not line.startswith(self.removed):
            raise Unmatched("The text matches only with less indentation, which the new text lacks. Read it again.")
        return self.added + line.removeprefix(self.removed)

    @property
    def name(self) -> str:
        return "indentation (the new text was shifted to fit)" if self.added or self.removed else "trailing space"


@dataclass(frozen=True)
class Match:
    start: int
    end: int
    ignored: str = ""
    shift: Shift = Shift()


def replace(data: bytes, old: str, new: str, everywhere: bool = False, tolerant: bool = True) -> Edit:
    if not old:
        raise ToolError("old_str is empty. To insert, give a neighbouring line and repeat it in new_str.")
    if old == new:
        raise ToolError("old_str and new_str are the same, so nothing would change.")
    require_encodable(data, new)
    matches = exact_matches(data, old.encode(), overlapping=not everywhere)
    if len(matches) > 1 and not everywhere:
        raise Unmatched(
            f"old_str matches {len(matches)} times, at {places(data, matches)}. "
            "Include a neighbouring line to single one out, or pass replace_all=true."
        )
    if not matches and tolerant and len(matches := loose_matches(data, old.encode())) > 1:
        raise Unmatched(f"old_str matches only if spacing is ignored, at {places(data, matches)}. Copy one exactly.")
    if not matches:
        raise Unmatched(not_found(data, old))
    pieces, done = [], 0
    for match in matches:
        shifted = b"\n".join(map(match.shift.apply, new.encode().split(b"\n")))
        pieces += [data[done : match.start], with_endings(shifted, data, match.start, match.end)]
        done = match.end
    return Edit(b"".join([*pieces, data[done:]]), places(data, matches), max(match.ignored for match in matches))


def require_encodable(data: bytes, new: str) -> None:
    if not new.isascii() and data.decode(errors="ignore").encode() != data:
        raise ToolError("The file is not UTF-8, so new text must be ASCII. Or write it with a script, in its encoding.")


def exact_matches(data: bytes, old: bytes, overlapping: bool) -> list[Match]:
    """read_file shows no carriage returns, so even here a line break matches either kind."""
    pattern = re.compile(rb"\r?\n".join(map(re.escape, NEWLINE.split(old))))
    matches, position = [], 0
    while found := pattern.search(data, position):
        matches.append(Match(*found.span(), "" if found[0] == old else "line endings"))
        position = found.start() + 1 + found[0].startswith(b"\r\n") if overlapping else found.end()
    return matches


def loose_matches(data: bytes, old: bytes) -> list[Match]:
    if not old.strip():
        return []
    whole = list(whole_line_matches(data, old))
    ends = {match.end for match in whole}
    # The first and the last line may also be parts of lines, though not of words.
    *lines, last = NEWLINE.split(old)
    pattern = rb"[ \t]*\r?\n".join(re.escape(line.rstrip(BLANKS)) for line in [*lines, last])
    edge = rb"[ \t]*(?=\r?\n|\Z)" if last.endswith((b" ", b"\t")) else rb"(?!\w)" if last[-1:].isalnum() else b""
    start = rb"(?<!\w)" if old[:1].isalnum() else b"" if old[:1].strip() else rb"(?<![ \t])"
    for found in re.finditer(b"(?=(" + start + pattern + edge + b"))", data):
        if found.end(1) not in ends and data[max(0, found.start() - 1) : found.start() + 1] != b"\r\n":
            line_end = REST_OF_LINE.match(data, found.end(1))
            if not (last and line_end and line_end.end() in ends):
                whole.append(Match(*found.span(1), Shift().name))
    return sorted(whole, key=lambda match: match.start)


def whole_line_matches(data: bytes, old: bytes) -> Iterator[Match]:
    lines, wanted = split_lines(data.removeprefix(BOM)), split_lines(old)
    offsets = list(accumulate(map(len, lines), initial=len(BOM) * data.startswith(BOM)))
    for first, shift in blocks(lines, wanted).items():
        last = first + len(wanted) - 1
        end = offsets[last + 1] if old.endswith(b"\n") else offsets[last] + len(bare(lines[last]))
        yield Match(offsets[first], end, shift.name, shift)


def split_lines(data: bytes) -> list[bytes]:
    """With their endings. A carriage return alone ends no line."""
    return io.BytesIO(data).readlines()


def bare(line: bytes) -> bytes:
    return line.removesuffix(b"\n").removesuffix(b"\r")


def blocks(lines: list[bytes], wanted: list[bytes]) -> dict[int, Shift]:
    """Where `wanted` starts, from 0, if line endings, trailing space and uniform indentation are ignored."""
    have, want = [line.strip() for line in lines], [line.strip() for line in wanted]
    starts = (n for n, line in enumerate(have) if line == want[0] and have[n : n + len(want)] == want)
    return {n: shift for n in starts if (shift := shift_between(wanted, lines[n : n + len(want)]))}


def shift_between(sent: list[bytes], here: list[bytes]) -> Shift | None:
    shifts = set()
    for ours, theirs in zip(map(bytes.rstrip, sent), map(bytes.rstrip, here), strict=True):
        if ours and theirs.endswith(ours):
            shifts.add(Shift(added=theirs.removesuffix(ours)))
        elif ours and ours.endswith(theirs):
            shifts.add(Shift(removed=ours.removesuffix(theirs)))
        elif ours:
            return None
    return None if len(shifts) > 1 else next(iter(shifts), Shift())


def with_endings(new: bytes, data: bytes, start: int, end: int) -> bytes:
    """The new lines end as the ones that they replace did, and any more as the last of those, or its neighbour."""
    if b"\r" in new or b"\n" not in new:
        return new
    following = NEWLINE.search(data, end)
    nearby = following[0] if following else b"\r\n" if b"\r\n" in data else b"\n"
    endings = NEWLINE.findall(data, start, end) or [nearby]
    *lines, last = new.split(b"\n")
    return b"".join(line + endings[min(i, len(endings) - 1)] for i, line in enumerate(lines)) + last


def places(data: bytes, matches: list[Match]) -> str:
    return listed([data.count(b"\n", 0, match.start) + 1 for match in matches[: MAX_PLACES + 1]])


def listed(lines: list[int]) -> str:
    numbers = ", ".join(map(str, lines[:MAX_PLACES]))
    return f"line{'s' * (len(lines) > 1)} {numbers}{' and more' * (len(lines) > MAX_PLACES)}"


def not_found(data: bytes, old: str, what: str = "old_str") -> str:
    lines = [line.decode(errors="replace") for line in NEWLINE.split(data)]
    wanted = old.strip("\n").splitlines() or [old]
    start = closest(lines, wanted)
    if start is None:
        return f"{what} is not in the file, and nothing is close to it. Read the file again."
    block = lines[start : start + min(len(wanted), MAX_BLOCK)]
    shown = "\n".join(f"{number}\t{clip(line, 500)}" for number, line in enumerate(block, start + 1))
    pairs = enumerate(zip(block, wanted, strict=False), start + 1)
    hints = [
        f"\nLine {n} is {clip(here, 200)!r}\nbut you sent {clip(sent, 200)!r}"
        for n, (here, sent) in pairs
        if sent not in here
    ]
    return clean(f"{what} is not in the file. The closest block:\n{shown}{''.join(hints[:1])}")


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
