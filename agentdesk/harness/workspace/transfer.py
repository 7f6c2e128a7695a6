"""Carries a run's checkpoints between hosts, through refs of ours at the project's remote."""

from dataclasses import dataclass

from . import history, lfs
from .delivery import ONLY_THIS
from .git import QUICK_TIMEOUT, GitError
from .store import FETCH, Store

PUSH_TIMEOUT = 600


@dataclass(frozen=True)
class CheckpointRemote:
    """Each host has a ref of its own, so one that was frozen cannot thaw and overwrite the next one's work."""

    store: Store
    run: str
    host: str

    @property
    def folder(self) -> str:
        return f"refs/agentdesk/checkpoints/{self.run}"

    def push(self, base: str, commit: str, timeout: float = PUSH_TIMEOUT) -> None:
        tips = history.remote_tips(self.store, timeout).values()
        if not history.is_reachable(self.store, base, tips):
            self.withdraw()  # Earlier checkpoints would keep the dropped commit at the remote.
        history.require_published(self.store, base, tips)
        lfs.upload(self.store.network, self.store.source, commit, timeout)
        self._push(f"+{commit}:{self.folder}/{self.host}", timeout=timeout)

    def withdraw(self) -> None:
        listing = self.store.network.run(
            "ls-remote", "--", self.store.source, f"{self.folder}/*", timeout=QUICK_TIMEOUT
        )
        if refs := listing.decode().split()[1::2]:
            self._push(*(f":{ref}" for ref in refs), timeout=QUICK_TIMEOUT)

    def obtain(self, *commits: str) -> None:
        """Unless they are all here, fetches whatever might hold them. Some may still be missing afterwards."""
        if all(map(self.has, commits)):
            return
        store = self.store
        store.folder.mkdir(parents=True, exist_ok=True)
        store.create(like=commits[0])
        with store.writing():
            store.network.run(*FETCH, "--prune", "--", store.source, "+refs/heads/*:refs/source/heads/*")
            ours = f"+{self.folder}/*:refs/relayed/{self.run}/*"
            store.network.run(*FETCH, "--", store.source, ours, "+refs/tags/*:refs/tags/*")
        for commit in filter(self.has, commits):
            store.keep(commit)

    def has(self, commit: str) -> bool:
        """With all of its files, since a fetch that was cut short may have left the commit alone."""
        try:
            self.store.git.run("rev-list", "--quiet", "--objects", commit, "--not", "--all", "--")
        except GitError:
            return False
        return True

    def _push(self, *refspecs: str, timeout: float) -> None:
        self.store.network.run("push", "--quiet", *ONLY_THIS, "--", self.store.source, *refspecs, timeout=timeout)
