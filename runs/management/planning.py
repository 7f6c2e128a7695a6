"""The options and base class of the commands that arrange the queue."""

from typing import Any

from django.core.management import CommandParser

from runs.actions import planning
from runs.models import Preferences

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


class PauseCommand(Command):
    paused: bool
    has_json = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", type=int, nargs="?", help="a queued run; without it, the whole queue")

    def handle(self, *_: Any, **options: Any) -> None:
        if options["id"] is not None:
            planning.set_paused(find_run(options["id"]), self.paused)
            self.print_place(options["id"])
            return
        planning.set_queue_paused(self.paused)
        self.print_result(
            {"paused": Preferences.load().pause or None},
            "The queue is paused. Running runs go on." if self.paused else "The queue goes on.",
        )
