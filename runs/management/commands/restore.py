from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from runs.maintenance.restore import restore
from runs.management import base


class Command(base.Command):
    help = "Put a backup in place of the data, and keep what it replaces."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="made by `agentdesk backup`, or an automatic one from backups/")

    def prepare(self) -> None:
        """The database may be what is broken."""

    def handle(self, *_: Any, **options: Any) -> None:
        aside = restore(options["file"])
        self.stdout.write(f"Restored {options['file']}. Open runs go on at the next `serve`. Sign in again there.")
        if aside:
            self.stdout.write(f"What it replaced is in {aside}.")
