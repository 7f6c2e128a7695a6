from typing import Any

from runs import actions
from runs.management.base import RunCommand, find_run


class Command(RunCommand):
    help = "Stop a run. Its work so far is kept on its branch."

    def handle(self, *_: Any, **options: Any) -> None:
        run = find_run(options["id"])
        actions.cancel(run)
        self.print_run(run.pk, f"Run {run.pk} is {'stopping' if find_run(run.pk).is_open else 'cancelled'}.")
