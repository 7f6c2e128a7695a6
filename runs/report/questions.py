"""A run's questions and the user's answers. An answer counts from the moment that it is sent."""

from dataclasses import dataclass, field

from agentdesk.harness import events as ev
from runs.models import Run, Status
from runs.models.runs import STALLED

NO, FOR_RUN, FOR_PROJECT = "No", "Allow for this run", "Allow for this project"
GRANTS = (NO, FOR_RUN, FOR_PROJECT)  # the answers about a host, each wider than the one before


@dataclass(frozen=True)
class Question:
    seq: int
    asked: ev.QuestionAsked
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
        """Tells whether the answers give the agent something to do, in a run that has stopped with that status."""
        if self.is_about_host:
            return status in STALLED and self.answer != NO
        return {answer.casefold() for answer in self.answers} != {self.asked.assumption.strip().casefold()}

    def blocks(self, run: Run) -> bool:
        if self.asked.assumption or self.answers or not run.is_open or is_withdrawing(run):
            return False
        if run.status == Status.WAITING:  # also for a plan that waits again after a cancel
            return True
        later = run.events.filter(kind__in=("returned", "ended", "rewound"), seq__gt=self.seq)
        return not any(self.is_closed_by(row.event) for row in later.iterator(10))

    def can_be_answered_late(self, run: Run, is_another_open: bool) -> bool:
        """An assumption can be answered at any time. Other answers can only be corrected while the run is open."""
        if run.is_open and is_cancelling(run):
            return False
        if self.asked.assumption or self.is_about_host:
            return True
        return bool(self.answers) and run.is_open and not is_another_open

    def is_closed_by(self, event: ev.Event) -> bool:
        if isinstance(event, ev.ToolResult):
            return (event.agent, event.id) == (self.asked.agent, self.asked.call)
        return event.agent == ev.MAIN


def is_cancelling(run: Run) -> bool:
    return run.unread.values_list("kind", flat=True).last() == "cancel"


def is_withdrawing(run: Run) -> bool:
    """Tells whether the run has an unread cancel, or an unread request to go back to a checkpoint."""
    return is_cancelling(run) or run.unread.filter(fields__has_key="commit").exists()
