from typing import Any

from runs.actions import planning
from runs.management.base import RunCommand, find_run


class Command(RunCommand):
    help = "Repeat a queued run's preflight check, once you have fixed what it found."

    def handle(self, *_: Any, **options: Any) -> None:
        planning.check_again(run := find_run(options["id"]))
        self.print_run(run.pk, f"`serve` checks it again. `agentdesk show {run.pk}` gives the result.")
