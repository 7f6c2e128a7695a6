from argparse import BooleanOptionalAction
from functools import partial
from typing import Any

from django.core.management import CommandParser
from msgspec.structs import replace

from agentdesk.harness.errors import UserError
from agentdesk.harness.events.intake import Requirement, Understanding
from runs.actions import understanding
from runs.management.base import RunCommand, find_run
from runs.report.understanding import KINDS, MARKS


class Command(RunCommand):
    help = "Correct how a queued run's task is understood."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--title")
        parser.add_argument("--kind", choices=KINDS)
        parser.add_argument("--changes-tests", action=BooleanOptionalAction, help="existing tests are meant to change")
        parser.add_argument("--add", action="append", default=[], metavar="TEXT", help="add a requirement")
        parser.add_argument("--drop", nargs="+", default=[], metavar="R", help="remove these requirements")
        for mark, label in MARKS.items():
            name = mark.replace("_", "-")
            parser.add_argument(f"--{name}", nargs="*", metavar="R", help=f"mark only these as “{label}”")

    def handle(self, *_: Any, **options: Any) -> None:
        understanding.correct(find_run(options["id"]), partial(changed, options))
        self.print_run(options["id"])


def changed(options: dict[str, Any], before: Understanding) -> Understanding:
    listed = [*before.requirements, *map(Requirement, options["add"])]
    numbered = {f"R{number}": one for number, one in enumerate(listed, 1)}
    marked = {mark: options[mark] for mark in MARKS if options[mark] is not None}
    if unknown := set(options["drop"]).union(*marked.values()) - numbered.keys():
        raise UserError(f"There is no requirement {min(unknown)}. Name one as `show` does, such as R1.")
    requirements = tuple(
        replace(one, **{mark: number in numbers for mark, numbers in marked.items()})
        for number, one in numbered.items()
        if number not in options["drop"]
    )
    given = {name: options[name] for name in ("title", "kind", "changes_tests") if options[name] is not None}
    return replace(before, requirements=requirements, **given)
