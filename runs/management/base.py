"""What every command shares: a database that is ready, and one line for bad input."""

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
from runs.models import Run
from runs.report import report
from runs.report.terminal import report_text

BAD_INPUT = 2


class Command(BaseCommand):
    works_on_runs = False  # if so, nothing is migrated or restored under it
    requires_system_checks = ()
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath"),
        *("--traceback", "--no-color", "--force-color"),
    }

    def execute(self, *args: Any, **options: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # a title in any script, on any terminal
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

    def print_run(self, number: int, as_json: bool) -> None:
        found = report(find_run(number))
        self.stdout.write(json.dumps(found.as_json()) if as_json else report_text(found))


def find_run(number: int) -> Run:
    if run := Run.objects.select_related("project").filter(pk=number).first():
        return run
    raise UserError(f"There is no run {number}. `agentdesk list` shows them all.")


class RunCommand(Command):
    """A command about one run."""

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", type=int, help="the run's number")
        parser.add_argument("--json", action="store_true", help="print JSON")


class SpecCommand(Command):
    """A command that makes a run from a spec file."""

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("spec", help="a Markdown file, or - for standard input")
        parser.add_argument("--repo", required=True, help="a path or a git URL")
        parser.add_argument("--json", action="store_true", help="print JSON")

    def create_run(self, options: dict[str, Any]) -> Run:
        from runs import actions

        text = read_spec_file(options["spec"])
        return actions.create_run(actions.find_project(options["repo"]), text)


def read_spec_file(name: str) -> str:
    try:
        with open(0 if name == "-" else name, encoding="utf-8-sig") as file:  # noqa: PTH123
            return file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise UserError(f"Cannot read the spec {name}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"The spec {name} is not UTF-8 text. Save it as UTF-8.") from error
