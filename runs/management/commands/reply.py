from typing import Any

from django.core.management import CommandParser

from runs import actions
from runs.management.base import RunCommand, find_run


class Command(RunCommand):
    help = "Answer a run's question, steer it, or continue it after it ended."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("text")

    def handle(self, *_: Any, **options: Any) -> None:
        run = find_run(options["id"])
        actions.reply(run, options["text"])
        if options["json"]:
            self.print_run(run.pk, as_json=True)
        else:
            self.stdout.write(f"Sent. Run {run.pk} reads it at its next turn.")
