"""Finds which removed line became which added line, and the words that differ between the two."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

from agentdesk.harness.text import shared_start

Range = tuple[int, int]  # of characters
WORD = re.compile(r"\w+|\s+|\S")
LOOK_AHEAD = 8  # added lines that a removed line is compared with
ALIKE = 0.5  # the share of their words that two lines must have in common
MAX_COMPARED = 80  # words; matching takes quadratic time, so a longer stretch is marked whole


def pairs(removed: Sequence[str], added: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yields the places of lines that are versions of each other, in order."""
    if not removed or not added:
        return
    olds, news = ([set(WORD.findall(text)) - {" "} for text in side] for side in (removed, added))
    start = 0
    for place, old in enumerate(olds):
        scores = [likeness(old, new) for new in news[start : start + LOOK_AHEAD]]
        if (best := max(scores, default=0)) < ALIKE:
            continue
        found = start + scores.index(best)
        # A later line may have a better claim to it, unless the two sides simply go line for line.
        rivals = olds[place + 1 : place + LOOK_AHEAD] if len(olds) - place != len(news) - found else []
        if all(likeness(rival, news[found]) <= best for rival in rivals):
            yield place, found
            start = found + 1


def likeness(old: set[str], new: set[str]) -> float:
    return 2 * len(old & new) / (len(old) + len(new) or 1)


def differences(before: str, after: str) -> tuple[list[Range], list[Range]]:
    """Returns the parts of each text that the other lacks."""
    old, new = WORD.findall(before), WORD.findall(after)
    head = shared_start(old, new)
    tail = shared_start(old[head:][::-1], new[head:][::-1])
    middles = old[head : len(old) - tail], new[head : len(new) - tail]
    same = [(0, 0, head)]
    if max(map(len, middles)) <= MAX_COMPARED:
        blocks = SequenceMatcher(None, *middles, autojunk=False).get_matching_blocks()
        same += [(head + a, head + b, size) for a, b, size in blocks if "".join(middles[0][a : a + size]).strip()]
    same.append((len(old) - tail, len(new) - tail, tail))
    return gaps(old, [(a, size) for a, _, size in same]), gaps(new, [(b, size) for _, b, size in same])


def gaps(words: list[str], kept: list[tuple[int, int]]) -> list[Range]:
    """Returns the characters between the kept runs of words, each of which is a start and a length."""
    offsets = [0, *accumulate(map(len, words))]
    between = ((start + size, following) for (start, size), (following, _) in pairwise(kept))
    return [(offsets[start], offsets[end]) for start, end in between if start < end]
