"""Handles files that have a filter in .gitattributes. No filter is run: Git LFS contents are fetched and copied."""

import os
import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from agentdesk.harness.errors import UserError
from agentdesk.harness.workspace import lfs
from agentdesk.harness.workspace.git import Git, GitError, readable
from agentdesk.harness.workspace.source import a_few
from agentdesk.harness.workspace.store import Store

ATTRIBUTES = ".gitattributes"
LFS = "lfs"
CHECK_FILTER = ("check-attr", "-z", "--stdin", "filter")
ANSWER = re.compile(r"([^\0]*)\0filter\0([^\0]*)\0")


def filters_in(answers: bytes) -> dict[str, str]:
    """Each path that has a filter, with the filter's name, from the output of CHECK_FILTER."""
    found = (answer.groups() for answer in ANSWER.finditer(os.fsdecode(answers)))
    return {path: name for path, name in found if name not in ("unspecified", "unset", "set", "")}


def filtered(clone: Git) -> dict[str, str]:
    """The files of the clone's index that have a filter."""
    return filters_in(clone.run(*CHECK_FILTER, "--cached", stdin=clone.run("ls-files", "-z")))


def require_filters(store: Store, files: dict[str, str]) -> None:
    for name in sorted(set(files.values()) - {LFS}):
        if not any(store.settings.ask("config", f"filter.{name}.{key}") for key in ("smudge", "clean", "process")):
            paths = [path for path in files if files[path] == name]
            raise UserError(
                f"The git filter {readable(name)!r} is not set up, and {a_few(paths)} needs it. Install it."
            )


def fill_large_files(
    store: Store, work: Path, files: dict[str, str], base: str, commit: str, touched: Collection[str]
) -> list[str]:
    """Replaces the LFS pointers among `files` with their contents, and returns their paths.

    The `touched` paths differ from the base. If the contents of one cannot be found, it stays a pointer.
    """
    folder, url = lfs.storage(store.git), Path(store.source).as_uri() if store.checkout else store.source
    pointers = {path: oid for path, name in files.items() if name == LFS and (oid := _pointed_at(work / path))}
    contents = {path: lfs.object_file(folder, oid) for path, oid in pointers.items()}
    if (of_base := [path for path in contents if path not in touched]) and not lfs.is_installed(store.network):
        raise UserError(f"This repo keeps {a_few(of_base)} in Git LFS, which is missing. Install git-lfs.")
    try:
        if not all(contents[path].exists() for path in of_base):
            lfs.download(store.network, url, base)
    except GitError as error:
        raise UserError(f"Cannot get the repo's Git LFS files: {error}. Try `git lfs pull` in your checkout.") from None
    if not all(content.exists() for content in contents.values()):  # another host may have made them
        with suppress(GitError):
            lfs.download(store.network, url, commit)
    filled = [path for path, content in contents.items() if path not in touched or content.exists()]
    for path in filled:
        shutil.copyfile(contents[path], work / path)
    return filled


def _pointed_at(file: Path) -> str:
    if file.is_symlink() or not file.is_file() or file.stat().st_size > lfs.MAX_POINTER:
        return ""
    return lfs.pointed_at(file.read_bytes())
