"""What a run has asked, and what the user has said to it. An answer counts from the moment that it is sent."""

from dataclasses import dataclass, field

from agentdesk.harness import events as ev

from .models import Run, Status

NO, FOR_RUN, FOR_PROJECT = "No", "Allow for this run", "Allow for this project"
GRANTS = (NO, FOR_RUN, FOR_PROJECT)  # the answers about a host, each wider than the one before
STALLED = (Status.BLOCKED, Status.STUCK, Status.FAILED)  # endings that a refused host may have caused


@dataclass(frozen=True)
class Question:
    seq: int
    asked: ev.Asked
    answers: list[str] = field(default_factory=list)  # each corrects the one before

    @property
    def answer(self) -> str | None:
        return self.answers[-1] if self.answers else None

    @property
    def is_about_host(self) -> bool:
        return self.asked.about == "host"

    @property
    def choices(self) -> list[str]:
        if self.is_about_host:  # what is allowed may have been used, so an answer is only ever widened
            wider = GRANTS[GRANTS.index(self.answer) + 1 :] if self.answer in GRANTS else GRANTS
            return sorted(wider, key=lambda grant: grant == NO)
        offered = (text.strip() for text in (self.asked.assumption, *self.asked.options))
        return list(dict.fromkeys(filter(None, offered)))

    def wakes(self, status: str) -> bool:
        """Whether the answers give the agent something to do, in a run that has stopped with that status."""
        if self.is_about_host:
            return status in STALLED and self.answer != NO
        return {answer.casefold() for answer in self.answers} != {self.asked.assumption.strip().casefold()}

    def holds_up(self, run: Run) -> bool:
        if self.asked.assumption or self.answers or not run.is_open:
            return False
        later = (row.event for row in run.events.filter(kind__in=("returned", "ended"), seq__gt=self.seq).iterator(10))
        return not any(map(self.is_closed_by, later))

    def is_closed_by(self, event: ev.Event) -> bool:
        if isinstance(event, ev.Returned):
            return (event.agent, event.id) == (self.asked.agent, self.asked.call)
        return event.agent == ev.MAIN
