"""Markdown from a model or a repo, as HTML that runs nothing and loads nothing."""

import re

from django.utils.html import escape
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore


def drop_styles(state: StateCore) -> None:
    """Tables align their cells with inline styles, which the content policy forbids."""
    for token in state.tokens:
        token.attrs.pop("style", None)


PARSER = MarkdownIt("js-default", {"html": False, "maxNesting": 20}).disable("image")
PARSER.core.ruler.push("drop_styles", drop_styles)


def ticks(text: str) -> SafeString:
    """Plain text, but for words in backticks, which are set as code."""
    return SafeString(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", escape(text)))


def markdown(text: str) -> SafeString:
    return SafeString(PARSER.render(text))
