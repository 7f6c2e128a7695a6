from agentdesk.harness import events as ev

from .signal import Signal


class Watch:
    def __init__(self, scope: tuple[str, ...] = ()) -> None:
        self.late_turns = 0

    def apply(self, event: ev.Event) -> None:
        pass

    def signals(self) -> list[Signal]:
        return []
