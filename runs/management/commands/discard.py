from typing import Any

from django.core.management import CommandParser

from runs.management.base import find_run
from runs.management.deciding import DecisionCommand
from runs.models.review import Decision
from runs.review import decisions


class Command(DecisionCommand):
    help = "Reject a run's work, and delete its branch."
    kind = Decision.Kind.DISCARD

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--undo", action="store_true", help="bring a discarded run's branch back")

    def handle(self, *_: Any, **options: Any) -> None:
        if not options["undo"]:
            return super().handle(**options)
        run = find_run(options["id"])
        decisions.undo_discard(run, run.commit)
        return self.print_run(run.pk)
