"""Gives the agent the repo's AGENTS.md and CLAUDE.md files and its skills, for the folders that it works in.

They are read from the base commit, so that an agent cannot write its own and no link or import can leave the repo.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

import yaml
from markdown_it import MarkdownIt

from agentdesk.harness import events as ev
from agentdesk.harness import shell
from agentdesk.harness.session.workspace import Workspace
from agentdesk.harness.spec.parser import FRONT_MATTER
from agentdesk.harness.text import clean, cut, one_line
from agentdesk.harness.workspace import Store, readable
from agentdesk.harness.workspace.store import FOLDER

from . import Agent

FILES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
SKILL_FOLDERS = (".agents/skills", ".claude/skills")
IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s\\])+)")
MAX_HOPS, MAX_IMPORTS, MAX_SKILLS, MAX_NAMED = 5, 50, 100, 30
MAX_FILE, MAX_DESCRIPTION = 32_000, 1024  # characters
MAX_TOTAL = 66_000  # characters in a first message, and again in the rest of its context
MAX_COMMAND = 4000
CACHED = 1024
LATER = "The repo has these instructions for the folders that you have just touched. Nearer ones win."

Documents = dict[str, str]  # each text by its path from the repo's top


def at_start(workspace: Workspace) -> str:
    """The instructions from the repo's top down to the project's folder."""
    return written(workspace, on_the_way(workspace, [workspace.options.subfolder]), MAX_TOTAL)


def after_call(agent: Agent, arguments: ev.Json, edits: Iterable[ev.Edit]) -> None:
    """Appends the instructions for what a call touched, unless this context has them."""
    if agent.id != ev.MAIN and "edit_file" not in agent.role.tools:
        return
    workspace, conversation = agent.workspace, agent.conversation
    paths = [workspace.sandbox.from_top(path) for path in named_paths(arguments)] + [edit.path for edit in edits]
    found = on_the_way(workspace, paths)
    known = on_the_way(workspace, [agent.options.subfolder])
    with agent.log.lock:  # calls that only read run side by side
        if new := {path: found[path] for path in found if path not in known and path not in conversation.instructions}:
            room = min(agent.output_limit, MAX_TOTAL - conversation.instructions_size)
            agent.add(ev.Message(f"{LATER}\n\n{written(workspace, new, room)}", instructions=tuple(new)))


def named_paths(arguments: ev.Json) -> Iterator[str]:
    """Any word of a command may be a path. Those that are not lead to no folder."""
    if isinstance(path := arguments.get("path"), str):
        yield path
    folder = ""
    for command in shell.commands(str(arguments.get("command", ""))[:MAX_COMMAND]):
        yield from (posixpath.join(folder, word) for word in (*command.words[1:], *command.writes))
        if command.words[:1] == ("cd",):
            folder = posixpath.join(folder, *command.words[1:2])


def written(workspace: Workspace, documents: Documents, room: int) -> str:
    """What does not fit is only named. The nearest folder's files come last, and have the first claim on the room."""
    texts, unread = list[str](), list[str]()
    for path, text in reversed(documents.items()):
        name = readable(workspace.sandbox.from_cwd(f"{workspace.sandbox.workspace}/{path}"))
        if len(entry := f"{name}:\n{text}") <= room:
            texts.insert(0, entry)
            room -= len(entry)
        else:
            unread.insert(0, name)
    if unread:
        texts.append(f"These did not fit here, so read them yourself: {', '.join(unread[-MAX_NAMED:])}")
    return "\n\n".join(texts)


def on_the_way(workspace: Workspace, paths: Iterable[str]) -> Documents:
    store, base = workspace.store, workspace.base
    found: Documents = {}
    for path in dict.fromkeys(paths):
        folder = ""
        found |= documents_in(store, base, folder)
        for name in path.split("/"):
            if names_in(store, base, folder).get(name) != FOLDER:
                break
            found |= documents_in(store, base, folder := posixpath.join(folder, name))
    return found


@lru_cache(maxsize=CACHED)
def names_in(store: Store, commit: str, folder: str) -> dict[str, str]:
    return store.listdir(commit, folder)


@lru_cache(maxsize=CACHED)
def documents_in(store: Store, commit: str, folder: str) -> Documents:
    """A folder's instruction files, what they import, and a line for each of its skills."""

    def present(names: Iterable[str]) -> list[str]:
        listed = names_in(store, commit, folder)
        return [posixpath.join(folder, name) for name in names if name.partition("/")[0] in listed]

    found: Documents = {}
    queue = [(path, 0) for path in present(FILES)]
    for given, hops in queue:
        if (path := store.resolve(commit, given)) and path not in found:
            text = text_of(store, commit, path)
            if text and text not in found.values():
                found[path] = text
                wanted = imports(text) if hops < MAX_HOPS else []
                queue += [(posixpath.join(posixpath.dirname(path), one), hops + 1) for one in wanted]
                del queue[len(FILES) + MAX_IMPORTS :]
    for skills in filter(None, (store.resolve(commit, given) for given in present(SKILL_FOLDERS))):
        for name in list(names_in(store, commit, skills))[:MAX_SKILLS]:
            path = store.resolve(commit, f"{skills}/{name}/SKILL.md")
            if path and (line := skill(name, text_of(store, commit, path))):
                found[path] = line
    return found


def text_of(store: Store, commit: str, path: str) -> str:
    data = store.read(commit, path) or b""
    return "" if b"\0" in data else cut(clean(data).lstrip("\ufeff").strip(), MAX_FILE, "read the file for the rest")


def imports(text: str) -> list[str]:
    """The paths after an `@`, except in code. A path may end a sentence."""
    blocks = MarkdownIt().parse(text) if "@" in text else []
    prose = " ".join(token.content for block in blocks for token in block.children or () if token.type == "text")
    return [path.replace("\\ ", " ").partition("#")[0].rstrip(".,;:!?)") for path in IMPORT.findall(prose)]


def skill(folder: str, text: str) -> str:
    """Describes a skill from its front matter, unless it is only for the user to start."""
    if not (front := FRONT_MATTER.match(text)):
        return ""
    # Many skills have a description with an unquoted colon, which is not valid YAML.
    fields = dict(re.findall(r"(?m)^([\w-]+):[ \t]*(.*?)\s*$", front[2]))
    with suppress(yaml.YAMLError, RecursionError, AttributeError):
        fields = {key: value for key, value in yaml.load(front[2], yaml.BaseLoader).items() if isinstance(value, str)}
    if not fields.get("description") or fields.get("disable-model-invocation", "").lower() == "true":
        return ""
    about = one_line(" ".join(f"{fields.get('name') or folder}: {fields['description']}".split()), MAX_DESCRIPTION)
    return f"A skill, to read when it fits your task. {about}"
