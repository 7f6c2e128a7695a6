from typing import Any

from django.core.management import CommandParser

from runs.actions import planning
from runs.management.base import RunCommand, find_run
from runs.management.planning import add_times


class Command(RunCommand):
    help = "Start a queued run now, or give it another time."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add_times(parser)

    def handle(self, *_: Any, **options: Any) -> None:
        planning.start(find_run(options["id"]), options["at"], options["finish_by"])
        self.print_place(options["id"])
