from typing import Any

from runs.management import base
from runs.models import Preferences, Run
from runs.report import reports
from runs.report.terminal import queue_line


class Command(base.Command):
    help = "List the runs, newest first."
    has_json = True

    def handle(self, *_: Any, **options: Any) -> None:
        runs = Run.objects.select_related("project").order_by("-pk")
        if self.as_json:
            self.print_json([report.as_json() for report in reports(runs)])
        else:
            calendar = Preferences.load().calendar
            lines = (queue_line(run, calendar) for run in runs.defer("frozen", "project__notes"))
            self.stdout.write("\n".join(lines) or "No runs yet. Queue one with `agentdesk queue SPEC --repo DIR`.")
