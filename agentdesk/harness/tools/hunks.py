"""Applies a file's hunks. Each is found by its text in the file as it was, and context lines keep their bytes."""

from codecs import BOM_UTF8 as BOM

from agentdesk.harness.agent.tool import Unmatched

from .matching import Shift, bare, blocks, listed, not_found, require_encodable, split_lines
from .unified import Hunk


def apply(data: bytes, hunks: list[Hunk], tolerant: bool) -> tuple[bytes, str]:
    """Returns the new bytes, and the kind of difference that a match overlooked, if any."""
    lines = split_lines(data.removeprefix(BOM))
    require_encodable(data, "".join(line for hunk in hunks for line in hunk.side("+")))
    placed = [(*place(lines, hunk, f"Hunk {n}", tolerant), hunk) for n, hunk in enumerate(hunks, 1)]
    result: list[bytes] = []
    done, ends_open = 0, bool(lines) and not lines[-1].endswith(b"\n")
    for start, shift, _, hunk in sorted(placed, key=lambda found: found[0]):
        position = start
        for line in hunk.lines:
            if line[:1] in ("+", "-"):
                if position < done:  # only context may be shared
                    raise Unmatched(f"Two hunks change the same lines, near line {position + 1}. Make them one.")
                result += lines[done:position]
                if line[0] == "+":
                    result.append(shift.apply(line[1:].encode()) + ending_near(lines, position - 1))
                done = position + (line[0] == "-")
            position += line[:1] in " -"
        if position == len(lines) and (hunk.lacks_newline(" +") or hunk.lacks_newline("-")):
            ends_open = hunk.lacks_newline(" +")
    result += lines[done:]
    ending = ending_near(lines, len(lines) - 1)
    text = b"".join(line if line.endswith(b"\n") else line + ending for line in result)
    if ends_open and (done == len(lines) or not lines[-1].endswith(b"\n")):
        text = bare(text)
    return BOM * data.startswith(BOM) + text, max((found[2] for found in placed), default="")


def place(lines: list[bytes], hunk: Hunk, name: str, tolerant: bool) -> tuple[int, Shift, str]:
    wanted = [line.encode().removeprefix(BOM) for line in hunk.side(" -")]
    if not wanted:
        if lines and (hunk.number is None or hunk.number > len(lines)):
            raise Unmatched(f"{name} does not say where it goes. Give it a line of context.")
        return min(hunk.number or 0, len(lines)), Shift(), ""
    loose = blocks(lines, wanted)
    exact = [n for n in loose if list(map(bare, lines[n : n + len(wanted)])) == wanted]
    starts = exact or (list(loose) if tolerant else [])
    if not starts:
        raise Unmatched(not_found(b"".join(lines), "\n".join(hunk.side(" -")), name))
    start = starts[0] if len(starts) == 1 else (hunk.number or 0) - 1
    if start not in starts:
        raise Unmatched(f"{name} matches at {listed([n + 1 for n in starts])}. Give it more context.")
    return start, loose[start], "" if exact else loose[start].name


def ending_near(lines: list[bytes], index: int) -> bytes:
    index = max(index, 0)
    ended = [line for line in lines[max(index - 1, 0) : index + 1] if line.endswith(b"\n")]
    return b"\r\n" if ended and ended[-1].endswith(b"\r\n") else b"\n"
