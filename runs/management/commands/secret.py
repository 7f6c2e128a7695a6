import getpass
import sys
from typing import Any

from django.core.management import CommandParser

from agentdesk.harness.errors import UserError
from runs import actions
from runs.management import base
from runs.projects import secrets


class Command(base.Command):
    help = "Set, remove or list a project's secrets. A value is read from standard input."
    has_json = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", nargs="?", help="the variable; without it, the names are listed")
        parser.add_argument("--repo", required=True, help="a path or a git URL")
        parser.add_argument("--remove", action="store_true", help="forget its value")

    def handle(self, *_: Any, **options: Any) -> None:
        project, name = actions.find_project(options["repo"]), options["name"]
        if options["remove"]:
            secrets.forget(project, name or "")
        elif name:
            secrets.check_name(name)
            secrets.keep(project, name, ask(name))
        names = secrets.names(project)
        self.print_result({"secrets": names}, f"Secrets of {project.name}: {', '.join(names) or 'none'}.")


def ask(name: str) -> str:
    """Reads the value from standard input, since `ps` and the shell's history would show an argument."""
    try:
        return getpass.getpass(f"{name}: ") if sys.stdin.isatty() else sys.stdin.read().rstrip("\r\n")
    except (EOFError, UnicodeDecodeError):
        raise UserError(f"No text was given for {name}. Type it, or pipe it in.") from None
