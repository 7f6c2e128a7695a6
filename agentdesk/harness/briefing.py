"""The first message of a context, assembled by code."""

from . import events as ev
from .agent import Agent
from .code.repo_map import repo_map
from .desk import Desk
from .sandbox import clean, cut
from .verify.telling import describe_baseline
from .workspace import Change, readable

INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md")
MAX_INSTRUCTIONS = 32_000  # characters
MAX_CHECK = 2000
MAX_DIFF = 60_000
MAX_DIFFED, MAX_LINES = 300, 1500  # files in the reviewer's diff, and changed lines of one
MAX_LISTED = 60
MAP_SHARE = 32  # the map takes at most this part of the window
KINDS = {
    "refactor": "This is a refactor: keep the behaviour. Evidence may be tests or commands that also passed before.",
    "tests": "Only add tests: leave the code under test alone. Cite the new tests, which need not fail first.",
}


def section(name: str, text: str) -> str:
    return f"<{name}>\n{text.strip()}\n</{name}>" if text.strip() else ""


def for_main(agent: Agent, window: int) -> str:
    desk = agent.desk
    sections = [
        section("task", desk.spec.text),
        section("done_means", done_means(desk)),
        section("repo_instructions", instructions(desk)),
        section("workspace", workspace(desk)),
        section("repo_map", repo_map(desk, min(desk.options.repo_map, window // MAP_SHARE))),
        section("plan", "".join(desk.state.plans[-1:])),
        section("user_messages", dialogue(desk)),
        section("todo", "\n".join(f"[{item.status}] {item.text}" for item in desk.state.todo)),
        section("notes", desk.state.notes or ""),
        *progress(agent),
    ]
    return "\n\n".join(filter(None, sections))


def for_helper(agent: Agent, window: int) -> str:
    """All that the main agent knows, and a task of its own."""
    return f"{for_main(agent, window)}\n\n{section('your_part', agent.desk.state.assigned[agent.id].task)}"


def for_subagent(agent: Agent, window: int) -> str:
    desk = agent.desk
    sections = [
        section("repo_instructions", instructions(desk) if "edit_file" in agent.role.tools else ""),
        section("workspace", workspace(desk)),
        section("your_task", desk.state.assigned[agent.id].task),
        *progress(agent),
    ]
    return "\n\n".join(filter(None, sections))


def for_reviewer(agent: Agent, window: int) -> str:
    desk, room = agent.desk, min(MAX_DIFF, window // 2)
    changes = desk.store.changes(desk.base, desk.state.checkpoint)
    # The largest changes are left out, so that a lock file does not crowd out the rest.
    by_size = sorted(changes, key=lambda change: change.added + change.removed)[:MAX_DIFFED]
    diff = desk.store.diff(
        desk.base,
        desk.state.checkpoint,
        [c.path for c in by_size if c.added + c.removed < MAX_LINES] or [by_size[0].path],
    )
    sections = [
        section("task", cut(desk.spec.text, max(room, window // 2))),
        section("requirements", "\n".join(f"{number}: {text}" for number, text in desk.spec.numbered())),
        section("user_messages", cut(dialogue(desk), room // 4)),
        section("work", cut(desk.state.assigned[agent.id].task, room // 2)),
        section("an_earlier_review_found", cut("\n".join(desk.state.reviewed), room // 4)),
        section("changed_files", listed(changes)),
        section("diff", cut(clean(diff), room, "read the files for the rest")),
        *progress(agent),
    ]
    return "\n\n".join(filter(None, sections))


def progress(agent: Agent) -> list[str]:
    """What a context needs to know of the ones before it."""
    desk, talk = agent.desk, agent.talk
    if not talk.closed:
        return []
    mine = agent.id == ev.MAIN
    stale = "" if talk.closed.summary or not talk.summary else "This is older than your last steps.\n"
    return [
        section("changed_files", listed(desk.store.changes(desk.base, desk.checkpoint())) if mine else ""),
        section("last_check", cut(desk.state.gate.text, MAX_CHECK) if mine and desk.state.gate else ""),
        section("your_handover", stale + talk.summary),
        section("recent", talk.closed.recent),
        "Your context was compacted. Go on from where you were.",
    ]


def listed(changes: list[Change]) -> str:
    return listing([f"{readable(change.path)} +{change.added} -{change.removed}" for change in changes], "\n")


def listing(names: list[str], gap: str) -> str:
    return gap.join(names[:MAX_LISTED]) + (f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else "")


def dialogue(desk: Desk) -> str:
    def line(said: ev.Asked | ev.Told) -> str:
        if isinstance(said, ev.Asked):
            return f"You asked: {said.question}" + (f"\nYou assumed: {said.assumption}" if said.assumption else "")
        asked = desk.state.questions.get(said.question)
        return f"The user{f', on “{cut(asked.question, 200)}”' if asked else ''}: {said.text}"

    return "\n\n".join(map(line, desk.state.dialogue))


def done_means(desk: Desk) -> str:
    spec, options = desk.spec, desk.options
    lines = [f"{number}: {text}" for number, text in spec.numbered()]
    lines.append(describe_baseline(desk) if spec.checks else "This task has no checks. Test your work yourself.")
    if options.kind in KINDS:
        lines.append(KINDS[options.kind])
    if options.scope:
        lines.append(f"Change only: {', '.join(options.scope)}")
    if options.protected:
        lines.append(f"Do not change: {', '.join(options.protected)}")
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
    lines = [f"{desk.sandbox.workspace} holds: {listing(names, ' ')}"]
    if desk.options.setup:
        lines.append(f"Setup has run: {desk.options.setup}")
    return "\n".join(lines)
