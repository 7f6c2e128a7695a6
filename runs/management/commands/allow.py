from typing import Any

from django.core.management import CommandParser

from agentdesk.harness.text import printable
from runs import actions
from runs.management.base import RunCommand, find_run


class Command(RunCommand):
    help = "Allow a host that a run was refused."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("host", help="as `agentdesk show` lists it")
        parser.add_argument("--project", action="store_true", help="for the project's later runs too")

    def handle(self, *_: Any, **options: Any) -> None:
        run = find_run(options["id"])
        host = actions.allow(run, options["host"], options["project"])
        whom = f"every run of {run.project.name}" if options["project"] else f"run {run.pk}"
        self.print_run(run.pk, printable(f"{host} is allowed for {whom}."))
