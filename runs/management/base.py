"""What every command shares: a database that is ready, and one line for bad input."""

import fcntl
import json
import pkgutil
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import DatabaseError, connection

from agentdesk.harness.errors import Problem
from runs import migrations
from runs.models import Run

BAD_INPUT = 2


class Command(BaseCommand):
    requires_system_checks = ()
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath"),
        *("--traceback", "--no-color", "--force-color"),
    }

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            self.prepare()
            return super().execute(*args, **options)
        except Problem as problem:
            raise CommandError(problem, returncode=BAD_INPUT) from problem

    def prepare(self) -> None:
        migrate()

    def print_json(self, value: object) -> None:
        self.stdout.write(json.dumps(value))


def find_run(number: int) -> Run:
    if run := Run.objects.select_related("project").filter(pk=number).first():
        return run
    raise Problem(f"There is no run {number}. `agentdesk list` shows them all.")


def migrate() -> None:
    """Asking Django whether there is anything to do takes longer than most commands."""
    known = {module.name for module in pkgutil.iter_modules(migrations.__path__)}
    with (settings.HOME / "private" / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        applied = applied_migrations()
        if applied - known:
            raise Problem(f"A newer agentdesk wrote the data in {settings.HOME}. Upgrade this one.")
        if applied != known:
            call_command("migrate", verbosity=0, skip_checks=True)


def applied_migrations() -> set[str]:
    try:
        with connection.cursor() as cursor:
            if "django_migrations" not in connection.introspection.table_names(cursor):
                return set()
            cursor.execute("SELECT name FROM django_migrations WHERE app = 'runs'")
            return {name for (name,) in cursor.fetchall()}
    except DatabaseError as error:
        raise Problem(f"The database cannot be opened: {' '.join(str(error).split())}") from error
