from typing import Any

from django.core.management import CommandParser

from runs.actions import planning
from runs.management.base import RunCommand, find_run


class Command(RunCommand):
    help = "Change a queued run's place in the queue."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("place", choices=planning.PLACES)

    def handle(self, *_: Any, **options: Any) -> None:
        planning.move(find_run(options["id"]), options["place"])
        self.print_place(options["id"])
