from typing import Any

from runs import actions
from runs.management.base import RunCommand, find_run
from runs.report import report
from runs.report.sections import approval


class Command(RunCommand):
    help = "Accept a run that needs review, with every finding that its report names."

    def handle(self, *_: Any, **options: Any) -> None:
        run = find_run(options["id"])
        actions.approve(run)
        self.print_run(run.pk, f"Run {run.pk} is approved: you accept {approval(report(run))}.")
