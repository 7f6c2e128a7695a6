from typing import Any

from runs.maintenance import moving
from runs.management import base


class Command(base.Command):
    help = "Copy this data folder's SQLite database into the empty PostgreSQL database at DATABASE_URL."

    def handle(self, *_: Any, **options: Any) -> None:
        self.stdout.write(f"Copied {moving.to_postgres():,} rows. Keep DATABASE_URL set from now on.")
