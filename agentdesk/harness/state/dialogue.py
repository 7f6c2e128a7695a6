"""What the run and the user have said to each other."""

from dataclasses import dataclass, field

from agentdesk.harness import events as ev


@dataclass
class Dialogue:
    entries: list[ev.QuestionAsked | ev.Message] = field(default_factory=list)  # without requests for permission
    questions: dict[str, ev.QuestionAsked] = field(default_factory=dict)  # by the call that asked
    answers: dict[str, str] = field(default_factory=dict)  # the first for each question
    alerts: set[str] = field(default_factory=set)  # the keys of those that the user has been given

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.Message() if event.inbox_id:
                self.entries.append(event)
                self.answers.setdefault(event.question, event.text)
            case ev.QuestionAsked():
                self.questions[event.call] = event
                if not event.about:
                    self.entries.append(event)
            case ev.Alert():
                self.alerts.add(event.key)
