from typing import Any

from django.core.management import CommandParser

from runs import actions
from runs.management import base
from runs.projects import mcp


class Command(base.Command):
    help = "Add, remove or list a project's MCP servers."
    has_json = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", nargs="?", help="the server; without it, they are listed")
        parser.add_argument("target", nargs="?", help="its URL, or its command in quotes")
        parser.add_argument("--repo", required=True, help="a path or a git URL")
        parser.add_argument(
            "--header", action="append", default=[], metavar="HEADER=SECRET", help="send a secret's value as a header"
        )
        parser.add_argument("--remove", action="store_true", help="forget the server")

    def handle(self, *_: Any, **options: Any) -> None:
        project, name = actions.find_project(options["repo"]), options["name"]
        if options["remove"]:
            mcp.remove(project, name or "")
        elif name:
            mcp.add(project, name, options["target"] or "", options["header"])
        lines = [f"{name}: {target}" for name, target in mcp.described(project).items()]
        self.print_result({"servers": project.mcp}, "\n".join(lines) or f"{project.name} has no MCP servers.")
