"""A worker's own clone and sandbox. The log, the model and the limits stay the run's."""

from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

from agentdesk.harness import events as ev
from agentdesk.harness.sandbox.folders import remove
from agentdesk.harness.session import downloads, left_out
from agentdesk.harness.session.run_context import Interruption, RunContext
from agentdesk.harness.verify.checks import run_setup
from agentdesk.harness.workspace import Clone


class WorkerContext(RunContext):
    def __init__(self, ctx: RunContext, worker: str, start: str) -> None:
        vars(self).update({name: part for name, part in vars(ctx).items() if name not in ("clone", "sandbox")})
        self.ctx, self.first, self.resources = ctx, start, ExitStack()
        self.config = replace(ctx.config, name=f"{ctx.config.name}-{worker}", folder=ctx.config.folder / worker)

    @property
    def interruption(self) -> Interruption | None:  # type: ignore[override]
        return self.ctx.interruption

    @cached_property
    def clone(self) -> Clone:
        last = self.store.git.commit(f"refs/agentdesk/{self.config.name}")
        return self.resources.enter_context(self.make_clone(self.config.folder / "agent", last or self.first))

    def checkpoint(self) -> str:
        self.touched = False
        return self.clone.checkpoint(self.config.name)

    def hand_in(self) -> tuple[str, list[ev.Omission]]:
        """The worker's last checkpoint, and the edits that it does not hold."""
        if not self.is_ready:
            return self.store.git.commit(f"refs/agentdesk/{self.config.name}") or self.first, []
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
        remove(self.config.folder)
        _ = self.clone
        downloads.lend(self, self.scratch)
        if self.options.setup:
            run_setup(self, self.sandbox)
            self.sandbox.spare_running()
        self.clone.ignore_untracked()
        self.ready_mark.touch()
