from typing import Any

from django.core.management import CommandParser

from agentdesk.harness.errors import UserError
from runs.management.base import RunCommand, find_run
from runs.report import report


class Command(RunCommand):
    help = "Show a run's report."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--markdown", action="store_true", help="print Markdown, for a pull request")

    def handle(self, *_: Any, **options: Any) -> None:
        if not options["markdown"]:
            self.print_run(options["id"])
        elif self.as_json:
            raise UserError("Give either --json or --markdown.")
        else:
            from runs.report.markdown import as_markdown

            self.stdout.write(as_markdown(report(find_run(options["id"]))))
