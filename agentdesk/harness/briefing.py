"""The first message of a context, assembled by code."""

from .agent import Agent
from .desk import Desk
from .sandbox import clean, cut
from .verify.gate import describe_baseline

INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md")
MAX_INSTRUCTIONS = 32_000  # characters
MAX_LISTED = 60


def section(name: str, text: str) -> str:
    return f"<{name}>\n{text.strip()}\n</{name}>" if text.strip() else ""


def for_main(agent: Agent) -> str:
    desk = agent.desk
    sections = [
        section("task", desk.spec.text),
        section("done_means", done_means(desk)),
        section("repo_instructions", instructions(desk)),
        section("workspace", workspace(desk)),
        section("user_messages", "\n\n".join(desk.state.user_words)),
    ]
    return "\n\n".join(filter(None, sections))


def done_means(desk: Desk) -> str:
    spec, options = desk.spec, desk.options
    lines = [f"{number}: {text}" for number, text in spec.numbered()]
    lines.append(describe_baseline(desk) if spec.checks else "This task has no checks. Test your work yourself.")
    if options.scope:
        lines.append(f"Change only: {', '.join(options.scope)}")
    if options.may_change_tests:
        lines.append(f"Existing tests that you may change: {', '.join(options.may_change_tests)}")
    return "\n".join(lines)


def instructions(desk: Desk) -> str:
    """From the base commit, so that an agent cannot write its own."""
    found = {clean(desk.store.read(desk.base, name) or b"").strip(): name for name in reversed(INSTRUCTION_FILES)}
    texts = [f"{name}:\n{cut(text, MAX_INSTRUCTIONS)}" for text, name in reversed(found.items()) if text]
    return "\n\n".join(texts)


def workspace(desk: Desk) -> str:
    names = [clean(name) for name in sorted(desk.sandbox.listdir(".")) if name != ".git/"]
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    lines = [f"{desk.sandbox.workspace} holds: {' '.join(names[:MAX_LISTED])}{more}"]
    if desk.options.setup:
        lines.append(f"Setup has run: {desk.options.setup}")
    return "\n".join(lines)
