from typing import Any

from django.core.management import CommandParser

from runs.management.deciding import DecisionCommand
from runs.models import Run, transitions
from runs.models.review import Decision
from runs.review import handback


class Command(DecisionCommand):
    help = "Merge a run's work into its base branch, if that is safe."
    kind = Decision.Kind.ACCEPT

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--hand-back", action="store_true", help="on a conflict, queue a run that resolves it")

    def settle(self, run: Run, seen: str, options: dict[str, Any]) -> Decision:
        if options["hand_back"] and (made := transitions.decision_on(run)) and made.successor_id:
            return made
        made = super().settle(run, seen, options)
        if options["hand_back"] and made.stage == Decision.Stage.CLASHED:
            handback.hand_back(run, seen)
            return run.decisions.get(ended=made.ended)
        return made
