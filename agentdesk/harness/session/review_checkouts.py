"""Throwaway checkouts of the base and of the work, in which the reviewer's commands run."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial

from agentdesk.harness.events.evidence import Output
from agentdesk.harness.sandbox import Sandbox
from agentdesk.harness.text import cut
from agentdesk.harness.verify.clean_checkout import CleanCheckout

from . import checking
from .saved_setups import SavedSetups
from .workspace import Workspace

COMMAND_S = 120
MAX_OUTPUT = 5000  # characters


class ReviewCheckouts:
    """Each checkout has a sandbox of its own, is opened by its first command, and is deleted by `close`."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.setups = workspace, SavedSetups(workspace)
        self.commit = ""  # of the work under review
        self._open: dict[str, CleanCheckout] = {}

    def run(self, commit: str, command: str) -> Output:
        if commit not in self._open:
            if self.workspace.options.services or self.workspace.progress.serves:
                self.close()  # Two setups may use the same port or service.
            self._open[commit] = self._checkout(commit)
        checkout = self._open[commit]
        sandbox = checkout.open()
        if failed := checkout.failed_setup:
            return Output(None, f"Setup failed, so the command did not run.\n{cut(failed.output, MAX_OUTPUT)}")
        check = checkout.checker.run(sandbox, command, COMMAND_S)
        text = cut(check.output.rstrip(), MAX_OUTPUT)
        if check.timed_out:
            return Output(None, f"{text}\nTimed out after {COMMAND_S} s.".lstrip())
        return Output(check.exit_code, text)

    def run_clean(self, commit: str, command: str) -> Output:
        """Runs the command where no other command has run."""
        self.close()
        return self.run(commit, command)

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def _checkout(self, commit: str) -> CleanCheckout:
        name = f"review-{commit[:12]}"

        def open_saved() -> AbstractContextManager[Sandbox | None]:
            return self.setups.open(name, commit, commit) if self.setups.can_swap(commit, ()) else nullcontext()

        return CleanCheckout(
            checking.checker(self.workspace),
            lambda purpose, commit: checking.fresh_sandbox(self.workspace, name, commit),
            "base" if commit == self.workspace.base else "proof",
            commit,
            open_saved=open_saved,
            save=partial(self.setups.save, commit),
        )
