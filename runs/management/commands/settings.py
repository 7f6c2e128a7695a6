from typing import Any

from django.core.management import CommandParser

from agentdesk.harness.errors import UserError
from runs import actions
from runs.actions import preferences
from runs.management import base


class Command(base.Command):
    help = "Show or change the time zone, the night window, the night's cap and runs at once."
    has_json = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--time-zone", metavar="ZONE", help="such as Europe/Berlin, or machine")
        parser.add_argument("--night-opens", metavar="TIME", help="such as 22:00")
        parser.add_argument("--night-closes", metavar="TIME", help="such as 07:00")
        parser.add_argument("--night-usd", metavar="N", help="the most that all runs spend in a night, or none")
        parser.add_argument("--at-once", metavar="N", help="the most runs of --repo at the same time, or none")
        parser.add_argument("--repo", help="a path or a git URL")

    def handle(self, *_: Any, **options: Any) -> None:
        readers = preferences.READERS.items()
        values = {name: read(options[name].strip()) for name, read in readers if options[name] is not None}
        if options["at_once"] is not None and not options["repo"]:
            raise UserError("Runs at once is a project's setting. Name the project with --repo.")
        project = actions.find_project(options["repo"]) if options["repo"] else None
        if project and options["at_once"] is not None:
            project.at_once = preferences.at_once(options["at_once"].strip())
            project.save(update_fields=["at_once"])
        if values:
            preferences.change(values)
        shown = preferences.as_json() | ({"at_once": project.at_once} if project else {})
        self.print_result(shown, "\n".join(f"{key:<14} {'none' if one is None else one}" for key, one in shown.items()))
