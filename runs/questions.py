"""What a run has asked, and what the user has said to it. An answer counts from the moment that it is sent."""

from dataclasses import dataclass, field

from agentdesk.harness import events as ev

from .models import Run


@dataclass(frozen=True)
class Question:
    seq: int
    asked: ev.Asked
    answers: list[str] = field(default_factory=list)  # each corrects the one before

    @property
    def answer(self) -> str | None:
        return self.answers[-1] if self.answers else None

    @property
    def choices(self) -> list[str]:
        offered = (text.strip() for text in (self.asked.assumption, *self.asked.options))
        return list(dict.fromkeys(filter(None, offered)))

    @property
    def only_confirmed(self) -> bool:
        """The user has said nothing but what the agent assumed, so there is nothing for it to do."""
        return {answer.casefold() for answer in self.answers} == {self.asked.assumption.strip().casefold()}

    def holds_up(self, run: Run) -> bool:
        if self.asked.assumption or self.answers or not run.is_open:
            return False
        later = (row.event for row in run.events.filter(kind__in=("returned", "ended"), seq__gt=self.seq).iterator(10))
        return not any(map(self.is_closed_by, later))

    def is_closed_by(self, event: ev.Event) -> bool:
        if isinstance(event, ev.Returned):
            return (event.agent, event.id) == (self.asked.agent, self.asked.call)
        return event.agent == ev.MAIN
