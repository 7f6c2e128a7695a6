import random

from markdown_it import MarkdownIt

from agentdesk.harness import events as ev
from runs.report.escaping import document, quoted
from support.endings import write

FORGE = MarkdownIt("js-default", {"html": True})
SUMMARY = """It parses **ISO weeks** in parse_week (`dates.py`).

- One
  1. Nested `a | b`
- Two

```python
@cache
def f(a): return a * 2  # <b>
```

| Input | Result |
| --- | --- |
| `a \\| b` | *53* |"""
PIECES = [
    *"`*_[]()<>!#\\|~-=+ \t\n\ra",
    *("\n\n", "\n- ", "\n1. ", "\n  ", "\n    ", "\n> ", "\n```", "\n~~~", "\n# ", "\n|a|b|\n|-|-|\n|", "**", "`x`"),
    *("@me", "http://a.b", "www.a.org", "<b>", "<img src=x>", "&#64;x", "&#96;", "![a](b)", "[a](b)", "\n[a]: b", "#1"),
]


def test_the_summary_keeps_its_lists_code_and_tables(user, run):
    write(run, ev.RunEnded("needs_review", "A doubt.", SUMMARY))
    assert quoted(SUMMARY) in user.get(f"/runs/{run.pk}/report.md").text


def test_links_images_mentions_and_diagrams_become_text():
    written = document("# Hi\n[docs](http://a.b) ![x](y) @me <b>\n```mermaid\na\n```")
    assert written == "**Hi**\n\ndocs (`http://a.b`) `![x](y)` `@me` \\<b\\>\n\n```\na\n```"


def test_no_summary_becomes_html_a_link_or_a_mention_or_leaves_its_quote():
    chance = random.Random(7)
    for _ in range(1500):
        text = "".join(chance.choices(PIECES, k=chance.randint(1, 14)))
        tokens = FORGE.parse(quoted(document(text)) + "\n\nAfter")
        spans = [span for token in tokens for span in token.children or ()]
        kinds = {token.type for token in tokens + spans}
        assert not kinds & {"html_block", "html_inline", "image", "link_open", "heading_open"}, text
        words = "".join(span.content if span.type == "text" else " " for span in spans)
        assert not any(mark in words for mark in ("@", "://", "www.", "#")), text
        assert [token.type for token in tokens if not token.level][:3] == [
            "blockquote_open",
            "blockquote_close",
            "paragraph_open",
        ]
