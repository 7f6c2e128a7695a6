"""Makes copies of a task's repo whose history ends at its base commit."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings

from agentdesk.harness.errors import UserError
from agentdesk.harness.sandbox.folders import remove
from agentdesk.harness.workspace import is_url, locate
from agentdesk.harness.workspace.git import Git, GitError, locked, split
from agentdesk.harness.workspace.source import shown

from .tasks import Task, fingerprint

ON_GITHUB = re.compile(r"\w[\w-]*/[\w.-]+")


@dataclass(frozen=True)
class Origin:
    """A task's base, in a cache that its repo's other tasks share and that no agent sees."""

    cache: Git
    commit: str
    test_patch: bytes
    test_paths: list[str]


def source_of(repo: str, tasks_folder: Path) -> str:
    """A relative path starts at the tasks file's folder."""
    if is_url(repo) or repo.startswith("~"):
        return locate(repo)
    if ON_GITHUB.fullmatch(repo) and not (tasks_folder / repo).is_dir():
        return f"https://github.com/{repo.removesuffix('.git')}.git"
    return locate(str(tasks_folder / repo))


def fetch(task: Task, tasks_folder: Path) -> Origin:
    source = source_of(task.repo.strip(), tasks_folder)
    folder = settings.HOME / "evaluation" / "cache" / fingerprint(source)
    cache, ref = Git(folder, bare=True), f"refs/bases/{task.base_commit}"
    with locked(folder.with_suffix(".flock")):
        if not cache.commit(ref):
            Git(folder.parent).run("init", "--bare", "--template=", folder)
            wanted = task.base_commit if is_url(source) else Git(Path(source), as_user=True).commit(task.base_commit)
            try:
                network = Git(folder, as_user=True, bare=True)
                network.run(
                    "fetch", "--no-tags", "--update-shallow", "--", source, f"{wanted or task.base_commit}:{ref}"
                )
            except GitError as error:
                raise UserError(f"Cannot fetch {task.base_commit} from {shown(source)}: {error}.") from error
    patch = task.test_patch.encode()
    patch += b"\n" * (not patch.endswith(b"\n"))
    return Origin(cache, cache.commit(ref), patch, patched_paths(cache, ref, patch))


def patched_paths(cache: Git, base: str, patch: bytes) -> list[str]:
    if not patch.strip():
        return []
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        cache.run("read-tree", base, env=env)
        try:
            cache.run("apply", "--cached", stdin=patch, env=env)
        except GitError as error:
            raise UserError(f"Its test_patch does not apply to its base_commit: {error}.") from error
        return split(cache.run("diff-index", "--cached", "--name-only", "--no-renames", "-z", base, env=env))


def copy_base(origin: Origin, folder: Path) -> None:
    """Makes a repo of the base commit. It is fetched, since a clone would also copy the objects of later commits."""
    remove(folder)
    folder.mkdir(parents=True)
    git = Git(folder, bare=True)
    git.run("init", "--bare", "--template=", "--initial-branch=main")
    git.run(
        "fetch", "--no-tags", "--no-write-fetch-head", "--update-shallow", origin.cache.folder, f"{origin.commit}:main"
    )
