"""Writes a report as Markdown. No text from a model or a repo becomes a link, an image, a mention or a heading."""

import re
import textwrap

from .fold import Report
from .hunks import UNSEEN
from .questions import Question
from .sections import Entry, Section, figures, filled, grounds, needs, next_step

WORD = re.compile(r"`([^`]+)`([.,;:]?)(?!\S)|\S+")
# Forges link these even after a backslash, but never in code: mentions, issues, hosts, commits, emoji and maths.
LINKED = re.compile(r"[@#$]|://|www\.|\w\.[^\W\d]{2}|\bGH-\d|\b[0-9a-f]{7,40}\b|:\S+:", re.IGNORECASE)
MARKUP = re.compile(r"[\\`*_\[\]<>&~|]")
BLOCK_START = re.compile(r"^(\d*)([-+=.)])")


def as_markdown(report: Report) -> str:
    run = report.run
    blocks = [f"# {inline(run.heading)}", f"**{run.label}.** {inline(run.why)}".strip()]
    if report.ending and report.ending.summary.strip():
        lines = filter(None, map(inline, report.ending.summary.splitlines()))
        blocks += ["## The agent's summary", "\n>\n".join(f"> {line}" for line in lines)]
    blocks += map(section, needs(report))
    if way := next_step(report):
        blocks += ["## How to go on", way]
    blocks += map(
        section, grounds(report) + filled(("assumptions", "Assumptions", map(assumption, report.assumptions)))
    )
    branch = f" on {code(run.branch)}" if run.branch else ""
    blocks += ["---", f"agentdesk run {run.pk}{branch}, with {code(run.model)}: {code(figures(report))}"]
    return "\n\n".join(blocks) + "\n"


def assumption(question: Question) -> Entry:
    answered = (Entry("Answered", question.answer),) if question.answer else ()
    return Entry(text=question.asked.question, parts=(Entry("Assumed", question.asked.assumption), *answered))


def section(one: Section) -> str:
    bullet = "- [ ] " if one.key in ("checklist", "left") else "- "
    return f"## {one.title}\n\n" + "\n".join(item(entry, bullet) for entry in one.entries)


def item(entry: Entry, bullet: str = "- ") -> str:
    place = entry.place
    head = (entry.label and f"**{entry.label}:**", code(entry.name), inline(entry.text), place and f"({code(place)})")
    below = [
        entry.said and f"- The agent says: {inline(entry.said)}",
        fenced(entry.diff, "diff"),
        fenced(entry.output, "text"),
        *map(item, entry.parts),
    ]
    return "\n".join([bullet + " ".join(filter(None, head)), *(indented(block) for block in below if block)])


def indented(block: str) -> str:
    return textwrap.indent(block, "  ")


def inline(text: str) -> str:
    """Escapes text and puts it on one line. Words in backticks stay code, which is harmless."""

    def word(found: re.Match[str]) -> str:
        if found[1]:
            return code(found[1]) + found[2]
        if LINKED.search(found[0]):
            bare = found[0].rstrip(".,;")
            return code(bare) + found[0][len(bare) :]
        return MARKUP.sub(r"\\\g<0>", found[0])

    return BLOCK_START.sub(r"\1\\\2", WORD.sub(word, flat(text)).strip())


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
