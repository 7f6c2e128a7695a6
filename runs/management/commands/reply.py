from typing import Any

from django.core.management import CommandParser

from runs import actions
from runs.management.base import RunCommand, find_run
from runs.report import limits


class Command(RunCommand):
    help = "Answer a run's question, steer it, or continue it after it ended."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("text")
        for limit in limits.LIMITS:
            kind = float if limit.step == "any" else int
            parser.add_argument(f"--{limit.name}", type=kind, metavar="N", help=f"add N {limit.unit} to its limit")
        parser.add_argument("--from", dest="commit", default="", help="first go back to this checkpoint of its own")

    def handle(self, *_: Any, **options: Any) -> None:
        run = find_run(options["id"])
        amounts = {limit.name: options[limit.name] for limit in limits.LIMITS}
        sent = actions.reply(run, options["text"], commit=options["commit"], **amounts)
        text = f"Sent. Run {run.pk} reads it at its next turn." if sent else f"Run {run.pk} already has that reply."
        self.print_run(run.pk, text)
