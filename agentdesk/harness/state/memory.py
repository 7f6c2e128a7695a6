"""What an agent has written down, and gets back in each fresh context."""

from dataclasses import dataclass, field

from agentdesk.harness import events as ev


@dataclass
class Memory:
    plans: list[str] = field(default_factory=list)
    todo: tuple[ev.Item, ...] = ()
    todo_at: dict[str, tuple[ev.Item, ...]] = field(default_factory=dict)  # as it stood at each checkpoint
    notes: str | None = None  # None until an agent changes the project's notes

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.PlanWritten():
                self.plans.append(event.text)
            case ev.TodoUpdated():
                self.todo = event.items
            case ev.CheckpointSaved():
                self.todo_at[event.commit] = self.todo
            case ev.NotesUpdated():
                self.notes = event.text
