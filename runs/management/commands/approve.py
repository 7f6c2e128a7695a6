from typing import Any

from runs import actions
from runs.management.base import RunCommand, find_run
from runs.report import report
from runs.report.sections import approval


class Command(RunCommand):
    help = "Accept a run that needs review, with every doubt that its report names."

    def handle(self, *_: Any, **options: Any) -> None:
        run = find_run(options["id"])
        actions.approve(run)
        if options["json"]:
            self.print_run(run.pk, as_json=True)
        else:
            self.stdout.write(f"Run {run.pk} is approved: you accept {approval(report(run))}.")
