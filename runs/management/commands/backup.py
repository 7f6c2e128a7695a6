from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from agentdesk.harness.errors import UserError
from runs.maintenance import backup
from runs.management import base


class Command(base.Command):
    help = "Save the database, the projects' stores and the settings in one file. Runs may go on meanwhile."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", nargs="?", help="a new file, or a folder (default: backups/ in the data folder)")

    def prepare(self) -> None:
        backup.require_sqlite()
        super().prepare()

    def handle(self, *_: Any, **options: Any) -> None:
        path = options["path"]
        if path and path.endswith("/") and not Path(path).is_dir():
            raise UserError(f"There is no folder {path}. Make it first.")
        self.stdout.write(str(backup.whole(Path(path) if path else None)))
