"""Keeps a run's setup and checks the same as its project's, except where its spec gives its own."""

from contextlib import suppress

import msgspec
from django.db import transaction
from msgspec.structs import replace

from agentdesk.harness.errors import UserError
from agentdesk.harness.spec import Spec
from runs.models import Project, Run


def task_of(run: Run) -> Spec:
    """Returns the run's task with what it inherits as the project has it now."""
    task, project, names = run.task, run.project, inherited(run)
    setup = project.options.get("setup", "") if "setup" in names else task.options.setup
    checks = tuple(dict.fromkeys(project.checks)) if "checks" in names else task.checks
    return replace(task, options=replace(task.options, setup=setup), checks=checks, inherited=names)


def inherited(run: Run) -> tuple[str, ...]:
    """A run that 0.1.0 queued does not record this, so its saved spec is read, unless that has been edited."""
    if "inherited" not in run.frozen and run.spec:
        with suppress(UserError):
            if (saved := run.project.read_spec(run.spec.text)).text == run.task.text:
                return saved.inherited
    return run.task.inherited


def refresh(run: Run) -> None:
    """Call it only while no worker is working on the run, since a worker reads the task once."""
    if (task := task_of(run)) != run.task:
        store(run, task)


def store(run: Run, task: Spec) -> None:
    run.task, run.frozen = task, msgspec.to_builtins(task)
    Run.objects.filter(pk=run.pk).update(frozen=run.frozen)


@transaction.atomic
def apply_setup(run: Run, command: str) -> None:
    """Applies a command that the user has approved to the project, or to the run alone if its spec has its own."""
    if "setup" in inherited(run):
        project = Project.objects.select_for_update().get(pk=run.project_id)
        project.options["setup"] = command
        project.save(update_fields=["options"])
    else:
        store(run, replace(run.task, options=replace(run.task.options, setup=command)))
