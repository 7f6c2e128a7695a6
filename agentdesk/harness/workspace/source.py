"""Locates and inspects the user's repo, which is a path or a URL. Nothing here changes it."""

import os
import posixpath
import re
from pathlib import Path

from agentdesk.harness.errors import UserError
from agentdesk.harness.workspace.git import Git, GitError, readable, split, without_credentials

URL = re.compile(r"(?i)(https?|ssh|git|git\+ssh|file)://(?!-)\S.*|(\w[\w.-]*@)?(\w[\w.-]*|\[[\da-f:]+\]):(?!:|//)\S.*")
URL_AND_FOLDER = re.compile(r"((?:[\w+]+://[^/]*/|[^/]*:(?!//))[^#]*)#(.*)")
NAMED_FILES = 5


def is_url(source: str) -> bool:
    return URL.fullmatch(source) is not None


def shown(source: str) -> str:
    return without_credentials(readable(source))


def locate(source: str) -> str:
    """Turns what the user typed into a URL or the absolute path of the repo's top folder. It contacts no host."""
    source = source.strip()
    if not source or source.startswith("-") or re.search(r"^[\w+.-]+::|[\x00-\x1f]", source):
        raise UserError(f"{shown(source)!r} is not a repo. Give the path of a git repo, or its https or ssh URL.")
    path = os.path.expanduser(source)  # noqa: PTH111 (pathlib raises for an unknown user)
    if os.path.isdir(path):  # noqa: PTH112 (pathlib raises for a name that is too long)
        return _top_folder(Path(path).resolve())
    if is_url(source):
        return source.rstrip("/")
    raise UserError(f"There is no folder {shown(source)}. Give the path of a git repo, or its https or ssh URL.")


def locate_project(typed: str) -> tuple[str, str]:
    """Returns the repo, and the subfolder of it that a path or `URL#folder` names. The repo's top is ""."""
    source = locate(typed)
    if not is_url(source):
        git = Git(Path(typed.strip()).expanduser().resolve(), as_user=True) if Path(source, ".git").exists() else None
        folder = git.text("rev-parse", "--show-prefix").rstrip("/") if git else ""
        if git and folder and not git.ask("rev-list", "--max-count=1", "--all", "--", "."):
            raise UserError(f"No commit of {shown(source)} has {shown(folder)}. Commit it, or give the repo's top.")
        return source, folder
    if not (found := URL_AND_FOLDER.fullmatch(source)):
        return source, ""
    folder = posixpath.normpath(found[2].strip("/"))
    if {"..", ".git"} & set(folder.split("/")):
        raise UserError(f"{shown(folder)!r} is not a folder of the repo. Write it like URL#apps/web.")
    return locate(found[1]), "" if folder == "." else folder


def require_folder(source: str) -> None:
    if not is_url(source) and not Path(source).is_dir():
        raise UserError(f"The repo is no longer at {shown(source)}. Move it back, or add its new place as a project.")


def _top_folder(folder: Path) -> str:
    git = Git(folder, as_user=True)
    try:
        in_work_tree = git.text("rev-parse", "--is-inside-work-tree") == "true"
        top = Path(git.text("rev-parse", "--show-toplevel" if in_work_tree else "--absolute-git-dir"))
    except GitError as error:
        if "not a git repository" in str(error):
            raise UserError(f"{shown(str(folder))} is not a git repo. Run `git init` there, and commit.") from None
        raise UserError(f"Git cannot open {shown(str(folder))}: {error}.") from None
    if top.name == ".git" and git.text("rev-parse", "--is-bare-repository") == "false":
        top = top.parent
    if not git.ask("rev-list", "--max-count=1", "--all"):
        raise UserError(f"{shown(str(top))} has no commit yet. Commit something first: a run starts from a commit.")
    return str(top)


def promisor(checkout: Git) -> str:
    """Returns the remote that has the files which a clone made with --filter lacks, or "" for any other repo."""
    marked = checkout.ask("config", "--type=bool", "--get-regexp", r"^remote\..*\.promisor$")
    names = re.findall(r"^remote\.(.*)\.promisor true$", marked, re.M)
    if not (name := names[0] if names else checkout.ask("config", "extensions.partialClone")):
        return ""
    url = checkout.ask("ls-remote", "--get-url", "--", name)
    return url if is_url(url) else str(checkout.folder / url)


def a_few(paths: list[str]) -> str:
    names = ", ".join(" ".join(readable(path).splitlines()) for path in paths[:NAMED_FILES])
    return names + (f" and {len(paths) - NAMED_FILES} more" if len(paths) > NAMED_FILES else "")


def unseen_changes(checkout: Git) -> tuple[str, ...]:
    """Warnings about what is in the user's checkout but in no commit."""
    if checkout.ask("rev-parse", "--is-inside-work-tree") != "true":
        return ()
    try:
        records = split(checkout.run("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"))
    except GitError as error:
        return (f"The run will not see uncommitted changes, and git could not list them: {error}.",)
    kinds = {
        "uncommitted changes to": [record[3:] for record in records if not record.startswith("??")],
        "untracked files:": [record[3:] for record in records if record.startswith("??")],
    }
    return tuple(f"The run will not see your {kind} {a_few(paths)}." for kind, paths in kinds.items() if paths)
