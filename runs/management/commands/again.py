from typing import Any

from django.core.management import CommandParser

from runs.actions import planning
from runs.management.base import RunCommand, find_run
from runs.management.planning import add_plan, plan


class Command(RunCommand):
    help = "Queue a run's spec again, with the notes that it left."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add_plan(parser)

    def handle(self, *_: Any, **options: Any) -> None:
        run = planning.again(find_run(options["id"]), plan(options))
        self.print_place(run.pk)
