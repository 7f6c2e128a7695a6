"""Writes text from a model or a repo as Markdown in which nothing is a link, an image, a mention, HTML or a heading."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from pygments.lexers import get_all_lexers

from .hunks import UNSEEN

Span = tuple[Literal["text", "code", "emphasis"], str]
PARSER = MarkdownIt("js-default", {"html": False}).disable(["strikethrough", "reference"])
# Forges link these even after a backslash, but never in code: mentions, issues, hosts, commits, emoji and maths.
LINKED = re.compile(r"[@#$]|://|www\.|\w\.[^\W\d]{2}|\bGH-\d|\b[0-9a-f]{7,40}\b|:\S+:", re.IGNORECASE)
MARKUP = re.compile(r"[\\`*\[\]<>&~|]|(?<![^\W_])_|_(?![^\W_])")  # an underscore inside a word is only text
BLOCK_START = re.compile(r"^(\d*)([-+=.)])")
TIGHT_LIST = re.compile(r"([-*+]|1[.)]) \S")  # only such a list may follow a paragraph with no blank line
# Forges draw some other languages, such as Mermaid, whose diagrams can hold links and images.
LANGUAGES = {alias for _, aliases, _, _ in get_all_lexers(plugins=False) for alias in aliases}


def document(text: str) -> str:
    """Writes Markdown anew from its syntax tree, keeping its lists, code, tables, quotes and emphasis."""
    return blocks(SyntaxTreeNode(PARSER.parse(text)))


def blocks(parent: SyntaxTreeNode) -> str:
    written, is_tight = "", False
    for node in parent.children:
        if text := block(node):
            written += ("\n" if is_tight and TIGHT_LIST.match(text) else "\n\n") * bool(written) + text
            is_tight = node.type == "paragraph" and node.hidden
    return written


def block(node: SyntaxTreeNode) -> str:
    match node.type:
        case "paragraph":
            return line(spans(node))
        case "heading":
            title = line(span for span in spans(node) if span[0] != "emphasis")
            return title and f"**{title}**"
        case "fence" | "code_block":
            return fenced(node.content, node.info if node.info in LANGUAGES else "")
        case "blockquote":
            return quoted(blocks(node))
        case "bullet_list" | "ordered_list":
            return "\n".join(map(list_item, node.children))
        case "table":
            rows = [[line(spans(cell), True) for cell in row.children] for row in node.walk() if row.type == "tr"]
            rows.insert(1, ["---"] * len(rows[0]))
            return "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "___"


def list_item(node: SyntaxTreeNode) -> str:
    marker = f"{node.info}{node.markup} "
    return (marker + textwrap.indent(blocks(node), " " * len(marker)).lstrip()).rstrip()


def quoted(text: str) -> str:
    return "\n".join(f"> {one}" if one else ">" for one in text.split("\n"))


def spans(parent: SyntaxTreeNode) -> Iterator[Span]:
    for node in parent.children:
        match node.type:
            case "code_inline":
                yield "code", node.content
            case "em" | "strong":
                stars: Span = ("emphasis", "*" * len(node.markup))
                yield from (stars, *spans(node), stars)
            case "link" if node.markup != "autolink":
                address: list[Span] = [("text", " ("), ("code", str(node.attrs["href"])), ("text", ")")]
                yield from (*spans(node), *address)
            case "image":
                yield "code", f"![{node.content}]({node.attrs['src']})"
            case "softbreak" | "hardbreak":
                yield "text", " "
            case "text":
                yield "text", node.content
            case _:
                yield from spans(node)


def inline(text: str) -> str:
    """Escapes plain text and puts it on one line. Words in backticks stay code, which is harmless."""
    return line(("code" if place % 2 else "text", part) for place, part in enumerate(re.split("`([^`]+)`", text)))


def line(parts: Iterable[Span], in_table: bool = False) -> str:
    written = ""
    for kind, text in joined(word for span in joined(parts) for word in linked_as_code(span)):
        if kind == "code":
            written += code(text).replace("|", "\\|") if in_table else code(text)
        else:
            written += MARKUP.sub(r"\\\g<0>", text) if kind == "text" else text
    return BLOCK_START.sub(r"\1\\\2", written.strip())


def joined(parts: Iterable[Span]) -> Iterator[Span]:
    """Joins neighbours of one kind. Two pieces of code side by side would run their backticks together."""
    filled = ((kind, text) for kind, text in parts if (text.strip() if kind == "code" else text))
    for kind, group in groupby(filled, lambda span: span[0]):
        yield kind, UNSEEN.sub("\ufffd", re.sub(r"\s+", " ", "".join(text for _, text in group)))


def linked_as_code(span: Span) -> Iterator[Span]:
    if span[0] != "text":
        yield span
        return
    for word in re.split("( )", span[1]):
        bare = word.rstrip(".,;") if LINKED.search(word) else ""
        yield from (("code", bare), ("text", word[len(bare) :]))


def flat(text: str) -> str:
    return UNSEEN.sub("\ufffd", " ".join(text.split()))


def code(text: str) -> str:
    text = flat(text)
    ticks, space = ticks_around(text, 1), " " if "`" in text else ""
    return text and f"{ticks}{space}{text}{space}{ticks}"


def fenced(text: str, language: str) -> str:
    text = UNSEEN.sub("\ufffd", "\n".join(text.rstrip().splitlines()))
    ticks = ticks_around(text, 3)
    return text and f"{ticks}{language}\n{text}\n{ticks}"


def ticks_around(text: str, least: int) -> str:
    return "`" * max([least, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
