"""The run's branch. Each ending is a commit on top of the last, and no push brings back what a remote has dropped."""

from functools import cached_property

from agentdesk.harness import events as ev
from agentdesk.harness.errors import UserError
from agentdesk.harness.session.config import RunConfig
from agentdesk.harness.workspace import branch_updates, history
from agentdesk.harness.workspace.delivery import HEADS, undelivered
from agentdesk.harness.workspace.git import GitError
from agentdesk.harness.workspace.history import Landed


class Branch:
    """The branch as one ending finds it."""

    def __init__(self, config: RunConfig, base: ev.BaseResolved, before: ev.RunEnded | None) -> None:
        self.config, self.store, self.base, self.base_name = config, config.store, base.commit, base.name
        self.before = before  # the last ending that left a branch
        self.name, self.previous = (self.before.branch, self.before.commit) if self.before else (config.branch, "")
        self.theirs = config.candidate.commit if config.candidate else ""
        if self.theirs and self.previous == self.theirs:  # The agent's work goes on top of it, under the run's name.
            self.name = config.branch

    @cached_property
    def earlier(self) -> list[str]:
        """The commits that the run has delivered, oldest first. Another host's may be missing."""
        commits = f"{self.base}..{self.previous or self.base}"
        return self.store.git.ask("rev-list", "--first-parent", "--reverse", commits).split()

    @cached_property
    def tip(self) -> str:
        """The head of the base branch, or the base itself if the run began on no branch."""
        name = self.base_name.removeprefix(HEADS)
        return branch_updates.heads_of(self.store, [name]).get(name, self.base)

    @cached_property
    def landed(self) -> Landed:
        start = Landed(self.base, self.base)
        return history.last_landed(self.store, self.tip, start, self.earlier) if self.earlier else start

    @cached_property
    def remote_tips(self) -> list[str]:
        """The branches of other runs do not show that the user wants a commit, unless this run builds on one."""
        config, tips = self.config, history.remote_tips(self.store)
        runs, own = f"{HEADS}{config.branch.partition('/')[0]}/", HEADS + config.branch
        others = {ref for ref in tips if config.trusted_base and ref.startswith(runs) and not ref.startswith(own)}
        return [commit for ref, commit in tips.items() if ref not in others]

    def is_wanted(self, commit: str) -> bool:
        """False if this earlier commit was dropped without being merged, as when its branch was discarded."""
        if commit == self.landed.commit:
            return True
        if repo := self.store.checkout:
            return commit == self.theirs or bool(repo.ask("for-each-ref", "--count=1", "--contains", commit))
        return history.is_reachable(self.store, commit, self.remote_tips)

    def parent(self) -> str:
        """The commit that the next one follows."""
        store = self.store
        try:
            landed = self.landed
            parent = next(filter(self.is_wanted, reversed(self.earlier)), self.base)
        except UserError:  # The source is out of reach. The work still needs a commit, and `deliver` reports the cause.
            return self.earlier[-1]
        # Git cannot tell that a squashed copy is the same work, so a later merge would keep what a correction removes.
        if store.tree(landed.copy) == store.tree(parent) and not history.holds(store.git, parent, landed.copy):
            return store.join_copy(parent, landed.copy)
        return parent

    def deliver(self, commit: str) -> str:
        """Returns the name that the branch got. The branch of a pull request moves only when the user says so."""
        store = self.store
        try:
            if not store.checkout:
                history.require_published(store, self.base, self.remote_tips)
        except GitError as error:
            raise undelivered(store.git, store.source, store.keep(commit), self.name, self.previous, error) from None
        is_proposed = self.name in self.config.pull_request_branches
        return store.deliver(commit, self.name, "" if is_proposed else self.previous)

    def notes(self, commit: str, name: str) -> list[str]:
        """What someone who merges the delivered branch by hand must know."""
        store, landed, notes = self.store, self.landed, []
        if self.before and name != self.name:
            notes.append(
                f"`{self.name}` has moved, is checked out or has a pull request, so it stays as it is. This work is on "
                f"`{name}`, without any commit that you added there."
            )
        if history.holds(store.git, commit, landed.copy):
            return notes
        if history.merge(store, self.tip, commit) != history.merge(store, self.tip, commit, landed.commit):
            notes.append(
                "The base branch has a squashed or rebased copy of the earlier work, so `git merge` would miss part of "
                f"this correction. Use Accept, Pull request or `git cherry-pick {landed.commit[:10]}..{commit[:10]}`."
            )
        return notes
