"""A worker's own clone and sandbox. The log, the model and the limits stay the run's."""

from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

from agentdesk.harness import downloads, left_out
from agentdesk.harness import events as ev
from agentdesk.harness.desk import Desk, Interruption
from agentdesk.harness.folders import remove
from agentdesk.harness.verify.checks import run_setup
from agentdesk.harness.workspace import Clone


class Bench(Desk):
    def __init__(self, desk: Desk, worker: str, start: str) -> None:
        vars(self).update({name: part for name, part in vars(desk).items() if name not in ("clone", "sandbox")})
        self.desk, self.first, self.resources = desk, start, ExitStack()
        self.order = replace(desk.order, name=f"{desk.order.name}-{worker}", folder=desk.order.folder / worker)

    @property
    def interruption(self) -> Interruption | None:  # type: ignore[override]
        return self.desk.interruption

    @cached_property
    def clone(self) -> Clone:
        last = self.store.git.commit(f"refs/agentdesk/{self.order.name}")
        return self.resources.enter_context(self.make_clone(self.order.folder / "agent", last or self.first))

    def checkpoint(self) -> str:
        self.touched = False
        return self.clone.checkpoint(self.order.name)

    def hand_in(self) -> tuple[str, list[ev.Omission]]:
        """The worker's last checkpoint, and the edits that it does not hold."""
        if not self.is_ready:
            return self.store.git.commit(f"refs/agentdesk/{self.order.name}") or self.first, []
        return self.checkpoint(), left_out.in_workspace(self)

    def prepare(self) -> None:
        """A setup that fails here may be what the worker is to mend, so it goes on."""
        if self.is_ready and not self.state.serves:
            return
        if self.is_ready:
            self.checkpoint()
            left_out.record(self)
            self.resources.close()
            del self.clone
        remove(self.order.folder)
        _ = self.clone
        downloads.lend(self, self.scratch)
        if self.options.setup:
            run_setup(self, self.sandbox)
            self.sandbox.spare_running()
        self.clone.ignore_untracked()
        self.ready_mark.touch()
