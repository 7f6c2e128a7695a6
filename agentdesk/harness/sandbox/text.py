"""Turns whatever a program printed into text that is safe to store, show and send."""

import re

# Control sequences; then titles and links, which end in BEL or ST; then the short escapes.
ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_^][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
SURROGATES = re.compile(r"[\ud800-\udfff]")


def clean(data: bytes | str) -> str:
    """Valid text without terminal codes. A line that was redrawn keeps its last state. Never longer than `data`."""
    text = data.decode(errors="replace") if isinstance(data, bytes) else SURROGATES.sub("\ufffd", data)
    text = CONTROLS.sub("", ESCAPES.sub("", text).replace("\0", "\ufffd"))
    if "\r" not in text:
        return text
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))


def clip(line: str, width: int) -> str:
    """The start of a line. The ellipsis also tells the mask where a secret may have been split."""
    return line if len(line) <= width else line[:width] + "…"


def cut(text: str, limit: int, note: str = "") -> str:
    """At most `limit` characters: head, tail, and between them a marker that ends with `note`."""
    if len(text) <= limit:
        return text
    middle = len(text) // 2
    return splice(text[:middle], 0, text[middle:], limit, note)


def splice(head: str, missing: int, tail: str, limit: int, note: str = "") -> str:
    """Like `cut`, for a text that has already lost `missing` bytes between `head` and `tail`."""

    def marker(count: int) -> str:
        return f"[... {'about ' if missing else ''}{count:,} characters cut{'; ' if note else ''}{note} ...]\n"

    total = len(head) + missing + len(tail)
    room = limit - len(marker(total)) - 1
    if room < 0:
        return head[: max(limit - 1, 0)] + "…"[:limit]
    share = room // 2
    head, tail = head[:share], tail[max(len(tail) - share, 0) :]
    # Whole lines read better, but are not worth more than half of the room.
    if (end := head.rfind("\n") + 1) > len(head) // 2:
        head = head[:end]
    if (start := tail.find("\n") + 1) < len(tail) // 2:
        tail = tail[start:]
    gap = "" if head.endswith("\n") else "\n"
    return head + gap + marker(total - len(head) - len(tail)) + tail
