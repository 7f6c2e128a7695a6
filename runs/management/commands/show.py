from typing import Any

from runs.management.base import RunCommand


class Command(RunCommand):
    help = "Show a run's report."

    def handle(self, *_: Any, **options: Any) -> None:
        self.print_run(options["id"], options["json"])
