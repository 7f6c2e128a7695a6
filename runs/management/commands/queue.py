from typing import Any

from runs import actions
from runs.management.base import SpecCommand
from runs.text import run_line


class Command(SpecCommand):
    help = "Queue a spec. It starts when `serve` is up and a worker is free."

    def handle(self, *_: Any, **options: Any) -> None:
        run = actions.queue(self.create_run(options))
        if options["json"]:
            self.print_run(run.pk, as_json=True)
        else:
            self.stdout.write(run_line(run))
