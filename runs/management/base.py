"""The base classes of the commands. They prepare the database and report bad input in one line."""

import io
import json
import sys
from contextlib import nullcontext
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError

from agentdesk.harness.errors import UserError
from agentdesk.harness.spec import MAX_CHARACTERS
from runs.maintenance import full_disk, locks, schema
from runs.models import Preferences, Project, Run
from runs.report import report
from runs.report.terminal import queue_line, report_text

BAD_INPUT = 2


class Command(BaseCommand):
    works_on_runs = False  # if so, no migration or restore can start while it runs
    has_json = False  # whether it takes --json
    requires_system_checks = ()
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath"),
        *("--traceback", "--no-color", "--force-color"),
    }

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        if self.has_json:
            parser.add_argument("--json", action="store_true", help="print JSON")
        return parser

    def execute(self, *args: Any, **options: Any) -> Any:
        self.as_json: bool = options.get("json", False)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # the terminal may lack a title's characters
        try:
            self.prepare()
            with locks.holding(locks.WORKERS, shared=True) if self.works_on_runs else nullcontext():
                return super().execute(*args, **options)
        except (UserError, OSError, DatabaseError) as error:
            cause = error.__cause__ if isinstance(error, UserError) else error
            is_of_storage = isinstance(cause, OSError | DatabaseError) and not isinstance(cause, BrokenPipeError)
            if is_of_storage and full_disk.is_full():
                raise CommandError(full_disk.advice()) from error
            if isinstance(error, UserError):
                raise CommandError(error, returncode=BAD_INPUT) from error
            raise

    def prepare(self) -> None:
        full_disk.manage_reserve()
        schema.migrate()

    def print_json(self, value: object) -> None:
        self.stdout.write(json.dumps(value))

    def print_result(self, value: object, text: str) -> None:
        """Prints the value if --json was given, and otherwise the text."""
        self.stdout.write(json.dumps(value) if self.as_json else text)

    def print_run(self, number: int, text: str = "") -> None:
        """Prints the run's report if --json was given or there is no text, and otherwise the text."""
        if self.as_json:
            self.print_json(report(find_run(number)).as_json())
        else:
            self.stdout.write(text or report_text(report(find_run(number))))

    def print_place(self, number: int) -> None:
        """Prints the run's line in the queue."""
        self.print_run(number, queue_line(find_run(number), Preferences.load()))


def find_run(number: int) -> Run:
    if run := Run.objects.select_related("project").filter(pk=number).first():
        return run
    raise UserError(f"There is no run {number}. `agentdesk list` shows them all.")


class RunCommand(Command):
    """A command about one run."""

    has_json = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", type=int, help="the run's number")


class SpecCommand(Command):
    """A command that makes a run from a spec file."""

    has_json = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("spec", help="a Markdown file, or - for standard input")
        parser.add_argument("--repo", required=True, help="a path or a git URL")

    def create_run(self, options: dict[str, Any]) -> Run:
        from runs import actions  # imported late to keep the start-up of other commands quick

        text = read_spec_file(options["spec"])
        project = actions.find_project(options["repo"])
        self.before_creating(project, text)
        return actions.create_run(project, text)

    def before_creating(self, project: Project, text: str) -> None:
        """A command may prepare the project here."""


def read_spec_file(name: str) -> str:
    try:
        with open(0 if name == "-" else name, encoding="utf-8-sig") as file:  # noqa: PTH123
            return file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise UserError(f"Cannot read the spec {name}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"The spec {name} is not UTF-8 text. Save it as UTF-8.") from error
