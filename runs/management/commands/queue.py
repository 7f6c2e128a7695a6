from typing import Any

from django.core.management import CommandParser

from agentdesk.harness.text import printable
from runs import actions
from runs.actions import planning
from runs.management.base import SpecCommand
from runs.management.detecting import offer
from runs.management.planning import add_plan, plan
from runs.models import Project
from runs.projects import allowlist


class Command(SpecCommand):
    help = "Queue a spec, for now or later. It starts when `serve` is up and a worker is free."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add_plan(parser)

    def before_creating(self, project: Project, text: str) -> None:
        if not (project.read_spec(text).checks or project.runs.exists()):
            offer(self, project)

    def handle(self, *_: Any, **options: Any) -> None:
        run = actions.queue(planning.planned(self.create_run(options), plan(options)))
        self.print_place(run.pk)
        if not self.as_json:
            self.stdout.write(printable(f"      {allowlist.of(run.project, run.task.options)}"))
            if not run.task.checks:
                self.stdout.write('      It has no check, so it cannot be verified. Put a `command` in "Done means".')
