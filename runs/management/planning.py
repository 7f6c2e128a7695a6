"""What the commands about the queue share."""

from typing import Any

from django.core.management import CommandParser

from runs.actions import planning
from runs.models import Preferences
from runs.report.terminal import queue_line

from .base import Command, find_run


def add_times(parser: CommandParser) -> None:
    forms = "01:30, 1am, 'tomorrow 2:00', 'in 2h' or ISO 8601"
    parser.add_argument("--at", default="", metavar="TIME", help=f"start then: {forms}; night for the night window")
    parser.add_argument("--finish-by", default="", metavar="TIME", help="hand off and end by then; also morning")


def add_plan(parser: CommandParser) -> None:
    add_times(parser)
    parser.add_argument("--after", type=int, metavar="ID", help="start from that run's work once verified or approved")
    parser.add_argument("--follow-review", action="store_true", help="with --after: start even if it needs review")


def plan(options: dict[str, Any]) -> planning.Plan:
    return planning.Plan(options["at"], options["finish_by"], options["after"], options["follow_review"])


def print_place(command: Command, number: int, as_json: bool) -> None:
    if as_json:
        command.print_run(number, as_json=True)
    else:
        command.stdout.write(queue_line(find_run(number), Preferences.load().calendar))


class PauseCommand(Command):
    paused: bool

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", type=int, nargs="?", help="a queued run; without it, the whole queue")
        parser.add_argument("--json", action="store_true", help="print JSON")

    def handle(self, *_: Any, **options: Any) -> None:
        if options["id"] is not None:
            planning.set_paused(find_run(options["id"]), self.paused)
            print_place(self, options["id"], options["json"])
            return
        planning.set_queue_paused(self.paused)
        if options["json"]:
            self.print_json({"paused": Preferences.load().pause or None})
        else:
            self.stdout.write("The queue is paused. Running runs go on." if self.paused else "The queue goes on.")
