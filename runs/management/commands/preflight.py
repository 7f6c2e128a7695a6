from typing import Any

from runs.actions import planning
from runs.management.base import RunCommand, find_run


class Command(RunCommand):
    help = "Try again what a queued run will need, once you have mended it."

    def handle(self, *_: Any, **options: Any) -> None:
        planning.check_again(run := find_run(options["id"]))
        if options["json"]:
            self.print_run(run.pk, as_json=True)
        else:
            self.stdout.write(f"`serve` checks it again. `agentdesk show {run.pk}` gives the result.")
