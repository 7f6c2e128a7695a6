"""How far the run's workspace has come: its base, setup, checkpoints and the files that agents wrote."""

from dataclasses import dataclass, field

from agentdesk.harness import events as ev
from agentdesk.harness.workspace.authorship import Writes


@dataclass
class WorkspaceProgress:
    base: ev.BaseResolved | None = None
    setup: str | None = None  # the command that it was last set up with, or None before that
    setup_seconds: float = 0
    serves: bool = False  # setup left something running
    sandboxes: list[ev.SandboxStarted] = field(default_factory=list)  # those that may still be alive
    checkpoint: str = ""
    rewinds: int = 0  # how often the files were replaced with those of another commit
    writes: Writes = field(default_factory=Writes)
    omissions: list[ev.Omission] = field(default_factory=list)  # uncommitted files of workspaces that are gone

    def apply(self, event: ev.Event) -> None:
        self._note_files(event)
        match event:
            case ev.BaseResolved():
                self.base = event
            case ev.SetupRan():
                self.setup_seconds, self.serves = event.result.seconds, event.serves
                self.setup = event.result.command
            case ev.BaselineRan():
                self.setup = self.setup or ""
            case ev.SetupChanged():
                self.setup, self.setup_seconds, self.serves = None, 0, False
            case ev.SandboxStarted():
                self.sandboxes.append(event)
            case ev.CheckpointSaved():
                self.checkpoint = event.commit
            case ev.CheckpointRestored() | ev.WorkersMerged():
                self.checkpoint, self.rewinds = event.commit, self.rewinds + 1
            case ev.RunSuspended() | ev.RunEnded():
                self.sandboxes.clear()

    def _note_files(self, event: ev.Event) -> None:
        match event:
            case ev.ModelResponse():
                for block in event.content:
                    if block["type"] == "tool_use" and isinstance(command := block["input"].get("command"), str):
                        self.writes.add_command(command)
            case ev.ToolResult():
                for edit in event.edits:
                    self.writes.add_edit(edit.path, edit.before, edit.after)
            case ev.SetupRan():
                self.writes.add_routine(event.result.command)
            case ev.BaselineRan():
                for check in event.checks:
                    self.writes.add_routine(check.command)
            case ev.LeftOut():
                self.omissions += event.omissions
            case ev.WorkersMerged():
                self.omissions = [one for one in self.omissions if one.requirement not in event.met]
