"""Files that a .gitattributes hands to a filter. No filter is ever run: Git LFS contents are fetched and copied."""

import os
import re
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from agentdesk.harness.errors import Problem
from agentdesk.harness.workspace.git import SYMLINK, Git, GitError, readable
from agentdesk.harness.workspace.source import a_few
from agentdesk.harness.workspace.store import Entry, Store

POINTER = re.compile(rb"version \S+\n(?:.*\n)*?oid sha256:([0-9a-f]{64})\nsize \d+\n")
MAX_POINTER = 1024
ATTRIBUTES = ".gitattributes"
ANSWER = re.compile(r"([^\0]*)\0filter\0([^\0]*)\0")


def fill_large_files(
    store: Store, clone: Git, base: str, special: Mapping[str, Entry], touched: Collection[str]
) -> list[str]:
    """Swaps the base's LFS pointers for their contents, and names them. The clone's index must be at the base.

    `special` holds the base's links and attribute files. What is `touched` differs from the base, and stays.
    """
    filtered = _filtered(clone) if any(path.endswith(ATTRIBUTES) for path in special) else {}
    links = {path for path, entry in special.items() if entry.mode == SYMLINK}
    large = [path for path in filtered.pop("lfs", []) if path not in touched and path not in links]
    for name, paths in filtered.items():
        if not any(store.settings.ask("config", f"filter.{name}.{key}") for key in ("smudge", "clean", "process")):
            raise Problem(f"The git filter {readable(name)!r} is not set up, and {a_few(paths)} needs it. Install it.")
    pointers = {path: oid for path in large if (oid := _pointed_at(clone.folder / path))}
    if pointers and not store.network.ask("lfs", "version"):
        raise Problem(f"This repo keeps {a_few(list(pointers))} in Git LFS, which is missing. Install git-lfs.")
    if any(not _content(store, oid).exists() for oid in pointers.values()):
        _download(store, base)
    for path, oid in pointers.items():
        shutil.copyfile(_content(store, oid), clone.folder / path)
    return list(pointers)


def _filtered(clone: Git) -> dict[str, list[str]]:
    filtered: dict[str, list[str]] = {}
    answers = clone.run("check-attr", "--cached", "-z", "--stdin", "filter", stdin=clone.run("ls-files", "-z"))
    for path, name in (answer.groups() for answer in ANSWER.finditer(os.fsdecode(answers))):
        if name not in ("unspecified", "unset", "set", ""):
            filtered.setdefault(name, []).append(path)
    return filtered


def _pointed_at(file: Path) -> str:
    if file.is_symlink() or not file.is_file() or file.stat().st_size > MAX_POINTER:
        return ""
    match = POINTER.match(file.read_bytes())
    return os.fsdecode(match[1]) if match else ""


def _content(store: Store, oid: str) -> Path:
    return store.folder / "lfs/objects" / oid[:2] / oid[2:4] / oid


def _download(store: Store, base: str) -> None:
    url = Path(store.source).as_uri() if store.checkout else store.source
    settings = (f"remote.source.url={url}", "lfs.storage=lfs", "lfs.fetchinclude=", "lfs.fetchexclude=")
    try:
        store.network.run(*(part for setting in settings for part in ("-c", setting)), "lfs", "fetch", "source", base)
    except GitError as error:
        raise Problem(f"Cannot get the repo's Git LFS files: {error}. Try `git lfs pull` in your checkout.") from None
