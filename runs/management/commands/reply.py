from typing import Any

from django.core.management import CommandParser

from runs import actions
from runs.management.base import RunCommand, find_run


class Command(RunCommand):
    help = "Answer a run's question, steer it, or continue it after it ended."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("text")
        parser.add_argument("--usd", type=float, metavar="N", help="add this many dollars to its limit")
        parser.add_argument("--from", dest="commit", default="", help="first go back to this checkpoint of its own")

    def handle(self, *_: Any, **options: Any) -> None:
        run = find_run(options["id"])
        sent = actions.reply(run, options["text"], usd=options["usd"], commit=options["commit"])
        if options["json"]:
            self.print_run(run.pk, as_json=True)
        elif not sent:
            self.stdout.write(f"Run {run.pk} already has that reply.")
        else:
            self.stdout.write(f"Sent. Run {run.pk} reads it at its next turn.")
