"""Turns a diff's lines into HTML, with syntax colours and with the changed words marked."""

import textwrap
from collections.abc import Callable, Iterator
from dataclasses import replace
from html import escape
from itertools import groupby

from django.utils.safestring import SafeString
from pygments.lexer import Lexer

from agentdesk.harness.text import shared_start

from . import syntax, words
from .hunks import Line, spelled_out

Source = Callable[[bool], str]  # reads the old file if it is given True, and otherwise the new
MAX_HIGHLIGHTED = 100_000  # characters of the lines; past it, lexing is what the reader would wait for
MAX_INDENT = 24  # columns; diff.css has a rule for each even number up to it
LEAD = 20  # characters that a clipped line shows before its first difference


def highlight(lines: list[Line], path: str, source: Source | None = None) -> list[Line]:
    """Without `source`, each hunk is lexed alone, which is wrong for one that begins inside a string."""
    lexer = syntax.lexer_for(path) if sum(len(line.text) for line in lines) <= MAX_HIGHLIGHTED else None
    colours = dict(lex(lines, lexer, source)) if lexer else {}
    marks: dict[int, list[words.Range]] = {}
    gaps: dict[int, int] = {}
    for removed, added in blocks(lines):
        ahead = 0  # how many more added lines than removed ones come before the last pair
        for old, new in words.pairs(*([lines[place].text for place in side] for side in (removed, added))):
            left, right = removed[old], added[new]
            marks[left], marks[right] = words.differences(lines[left].text, lines[right].text)
            gaps[left], gaps[right] = max(new - old - ahead, 0), max(ahead - new + old, 0)
            ahead = new - old
    return [
        replace(
            line,
            text=as_html(line.text, colours.get(place, []), marks.get(place, [])),
            indent=indent_of(line.text),
            gap=gaps.get(place, 0),
        )
        for place, line in enumerate(lines)
    ]


def blocks(lines: list[Line]) -> Iterator[tuple[list[int], list[int]]]:
    """Yields the places of the removed and the added lines between one unchanged line and the next."""
    for is_unchanged, group in groupby(enumerate(lines), lambda one: one[1].is_unchanged):
        if not is_unchanged:
            kinds = {place: line.kind for place, line in group}
            yield [at for at in kinds if kinds[at] == "removed"], [at for at in kinds if kinds[at] == "added"]


def lex(lines: list[Line], lexer: Lexer, source: Source | None) -> Iterator[tuple[int, syntax.Tokens]]:
    """Yields the tokens of each line, by its place in `lines`."""
    if source:
        for is_old in (True, False):
            side = {one.number: at for at, one in enumerate(lines) if one.number and (one.kind == "removed") == is_old}
            found = syntax.colours(source(is_old), side, lexer) if side else {}
            yield from ((side[number], tokens) for number, tokens in found.items())
        return
    for _, group in groupby(enumerate(lines), lambda one: one[1].kind == "note"):
        hunk = list(group)
        for left_out in ("added", "removed"):
            places = [place for place, line in hunk if line.kind not in (left_out, "note")]
            found = syntax.colours("\n".join(lines[place].text for place in places), range(len(places) + 1), lexer)
            yield from ((places[number - 1], tokens) for number, tokens in found.items())


def as_html(text: str, tokens: syntax.Tokens, marks: list[words.Range]) -> SafeString:
    """Tokens that do not spell the text are ignored, so that no lexer can change what the reviewer reads."""
    lexed = "".join(part for _, part in tokens)
    tokens = [*tokens, ("", text[len(lexed) :])] if text.startswith(lexed) else [("", text)]
    edges = [edge for mark in reversed(marks) for edge in reversed(mark)]  # the next one is last
    html, at = [], 0
    for colour, part in tokens:
        end = at + len(part)
        while at < end:
            stop = min(edges[-1], end) if edges else end
            piece = escape(text[at:stop])
            html.append(f'<span class="{colour}">{piece}</span>' if colour and piece else piece)
            at = stop
            if edges and edges[-1] == at:
                edges.pop()
                html.append("<mark>" if len(edges) % 2 else "</mark>")
    return SafeString("".join(html))


def indent_of(text: str) -> int:
    text = text.expandtabs(4)
    return min((len(text) - len(text.lstrip(" "))) // 2 * 2, MAX_INDENT)


def compare(before: str, after: str) -> list[dict[str, str]]:
    """Returns each version of some code. Its `skipped` start is left out where only a line of it fits."""
    # They lose the same indentation, which may be all that differs.
    joined = textwrap.dedent("\n".join(filter(None, (before, after)))).split("\n")
    count = before.count("\n") + 1 if before else 0
    old, new = ("\n".join(map(spelled_out, side)).strip("\n") for side in (joined[:count], joined[count:]))
    shared = shared_start(old, new)
    line = old.rfind("\n", 0, shared) + 1
    cut = shared - LEAD if shared - line > LEAD + 5 else line
    sides = zip(("bad", "good"), (old, new), words.differences(old, new) if old and new else ([], []), strict=True)
    return [
        {
            "tone": tone,
            "text": text,
            "skipped": as_html(text[:cut], [], [(start, min(end, cut)) for start, end in marks if start < cut]),
            "rest": as_html(text[cut:], [], [(max(start - cut, 0), end - cut) for start, end in marks if end > cut]),
        }
        for tone, text, marks in sides
        if text
    ]
