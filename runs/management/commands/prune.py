from typing import Any

from django.core.management import CommandParser

from agentdesk.harness.errors import UserError
from runs.maintenance import capacity, pruning
from runs.management import base

MAX_DAYS = 36_500


class Command(base.Command):
    help = "Remove the clones of ended runs, and old caches and logs. Branches and unsaved work stay."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--days", type=float, default=pruning.CLONE_DAYS, help="keep clones this long (default: %(default)s)"
        )

    def handle(self, *_: Any, **options: Any) -> None:
        if not 0 <= options["days"] <= MAX_DAYS:
            raise UserError(f"--days takes a number from 0 to {MAX_DAYS:,}.")
        for line in pruning.prune(options["days"]):
            self.stdout.write(line)
        self.stdout.write(f"The disk has {capacity.free_disk() / 1e9:.1f} GB free.")
