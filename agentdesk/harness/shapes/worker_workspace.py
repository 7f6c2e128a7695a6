"""The workspace of one of the orchestrator's workers. The log, the model and the limits stay the run's."""

from dataclasses import replace

from agentdesk.harness import events as ev
from agentdesk.harness.sandbox.folders import remove
from agentdesk.harness.session import checking, left_out
from agentdesk.harness.session.workspace import Workspace


class WorkerWorkspace(Workspace):
    """Its checkpoints go to a ref of its own, and not to the log."""

    def __init__(self, main: Workspace, worker: str) -> None:
        config = replace(main.config, name=f"{main.config.name}-{worker}", folder=main.config.folder / worker)
        super().__init__(config, main.log, main.sandboxes)
        self.first = main.head

    def start(self) -> str:
        return self.store.git.commit(f"refs/agentdesk/{self.config.name}") or self.first

    def checkpoint(self) -> str:
        self.touched = False
        return self.clone.checkpoint(self.config.name)

    def hand_in(self) -> tuple[str, list[ev.Omission]]:
        """The worker's last checkpoint, and the edits that it does not hold."""
        return self.checkpoint() if self.is_ready else self.start(), left_out.in_workspace(self)

    def prepare(self) -> None:
        """The worker starts even if setup fails, since fixing that may be its task."""
        if self.is_ready:
            if not self.progress.serves:
                return
            self.checkpoint()
            left_out.record(self)
            self.close()
        remove(self.config.folder)
        self.open_clone()
        self.downloads.lend(self.scratch)
        if self.options.setup:
            checking.checker(self).run_setup(self.sandbox)
            self.sandbox.spare_running()
        self.clone.ignore_untracked()
        self.ready_mark.touch()
