"""Takes secrets out of text and events, and leaves a mark that names what was there."""

import base64
import json
import logging
import re
import traceback
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, TypeVar, cast
from urllib.parse import quote, quote_plus
from weakref import WeakSet

from msgspec import Struct
from msgspec.structs import replace

from . import secret_shapes

T = TypeVar("T")
Span = tuple[int, int, str]  # start, end, and the mark that takes its place

SHORTEST = 8  # characters; anything shorter turns up in honest text
SHORTEST_LINE = 16  # of a value that has several
MARK = re.compile(r"\[masked:[^\[\]\n]{1,200}\]")
CUT = re.compile(r"\n\[\.\.\. [^\n]{0,300} \.\.\.\]\n|…")
# Fields that the harness acts on, and fields that hold what a program printed.
STRUCTURE = frozenset({"agent", "id", "call", "commit", "kind", "model", "outcome", "role", "status", "type", "tools"})
PRINTED = frozenset({"text", "output", "diff", "message", "detail", "reason", "evidence", "recent"})
SIGNED = ("thinking", "redacted_thinking")


def mark(name: str) -> str:
    return f"[masked:{re.sub(r'[^A-Za-z0-9_ ./-]', '_', name)[:200]}]"


def forms(value: str) -> set[str]:
    """How programs print a value. Each form is within a line, since tools number, indent and cut lines."""
    data, lines = value.encode(errors="replace"), [line.strip() for line in value.splitlines()]
    found = {line for line in lines if len(lines) == 1 or (len(line) >= SHORTEST_LINE and line[:5] != "-----")}
    escaped = json.dumps(value)[1:-1]
    found |= {escaped, escaped.replace("/", "\\/"), repr(value)[1:-1], quote(data), quote(data, ""), quote_plus(data)}
    for shift in range(3):  # inside a longer text, such as user:password, its base64 depends on where it starts
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            whole = encode(bytes(shift) + data).decode()
            found.add(whole[(0, 2, 3)[shift] : (shift + len(data)) * 4 // 3])
    found.add(base64.b64encode(data).decode())
    return {form for form in found if len(form) >= SHORTEST}


class Mask:
    def __init__(self, values: Mapping[str, str] | None = None, files: Mapping[str, bytes] | None = None) -> None:
        """`values` gives each secret's name. `files` are the passed ones, by path."""
        self.files = files or {}
        self.forms = {form: mark(name) for value, name in (values or {}).items() for form in forms(value)}
        self.marks = {*self.forms.values(), *map(mark, [*self.files, *secret_shapes.NAMES])}

    def text(self, text: str, printed: bool = False) -> str:
        """In what a program `printed`, well-known kinds of key go too, and so does a value that a cut has split."""
        if len(text) < SHORTEST:
            return text
        spans = list(occurrences(text, self.forms))
        if printed:
            spans += self._split(text)
            spans += ((*match.span(), mark(secret_shapes.describe(match))) for match in secret_shapes.find(text))
        return covered(text, spans)

    def over(self, value: T, shapes: bool = True, field: str = "") -> T:
        """An event or a part of one, masked. Without `shapes`, only whole values that are known go."""
        if not (shapes or self.forms):
            return value
        return cast(T, self._over(value, shapes, field))

    def added(self, before: str, after: str) -> Iterator[re.Match[str]]:
        """Marks that an edit has put in a text."""
        known = set(MARK.findall(before))
        return (match for match in MARK.finditer(after) if match[0] in self.marks and match[0] not in known)

    def _over(self, value: Any, shapes: bool, field: str) -> Any:
        if isinstance(value, str):
            return value if field in STRUCTURE else self.text(value, shapes and field in PRINTED)
        if isinstance(value, list | tuple):
            return value if field in STRUCTURE else type(value)(self._over(part, shapes, field) for part in value)
        if isinstance(value, dict) and value.get("type") not in SIGNED:
            return {key: self._over(part, shapes, key) for key, part in value.items()}
        if isinstance(value, Struct):
            names = value.__struct_fields__
            return replace(value, **{name: self._over(getattr(value, name), shapes, name) for name in names})
        return value

    def _split(self, text: str) -> Iterator[Span]:
        cuts = [cut.span() for cut in CUT.finditer(text)] if "…" in text or "[... " in text else []
        for form, name in self.forms.items():
            head, tail = form[:SHORTEST], form[-SHORTEST:]
            for before, after in [*cuts, (len(text), len(text))]:
                start = text.find(head, max(before - len(form), 0), before)
                if start >= 0 and form.startswith(text[start:before]):
                    yield start, before, name
                end = text.rfind(tail, after, after + len(form))
                if end >= 0 and form.endswith(text[after : end + SHORTEST]):
                    yield after, end + SHORTEST, name


def occurrences(text: str, marks: Mapping[str, str]) -> Iterator[Span]:
    for form, name in marks.items():
        start = text.find(form)
        while start >= 0:
            yield start, start + len(form), name
            start = text.find(form, start + len(form))


def covered(text: str, spans: Iterable[Span]) -> str:
    """Spans that overlap become one mark, so that no part of either is left."""
    parts, done = [], 0
    for start, end, name in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= done:
            parts += [text[done:start], name]
        done = max(done, end)
    return "".join([*parts, text[done:]])


@cache
def logged_through() -> WeakSet[Mask]:
    """The masks that every log record of this process passes, traceback and all, for as long as they are in use."""
    masks, make = WeakSet[Mask](), logging.getLogRecordFactory()

    def masked(*arguments: Any, **more: Any) -> logging.LogRecord:
        record = make(*arguments, **more)
        if record.exc_info and record.exc_info[1]:
            record.exc_text = "".join(traceback.format_exception(record.exc_info[1])).rstrip()
        for mask in list(masks):
            said = record.getMessage()
            if (safe := mask.text(said)) != said:
                record.msg, record.args = safe, ()
            record.exc_text = record.exc_text and mask.text(record.exc_text)
        return record

    logging.setLogRecordFactory(masked)
    return masks
