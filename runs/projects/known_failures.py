"""Lets the user mark tests that already fail on the base, so that they do not count against a run."""

from django.db import transaction

from agentdesk.harness import events as ev
from agentdesk.harness.errors import UserError
from runs.models import Preflight, Project, Run, Status


def failing(baseline: ev.BaselineRan) -> list[str]:
    return list(dict.fromkeys(test.name for check in baseline.checks for test in check.failures))


def ahead(run: Run, preflight: Preflight) -> list[str]:
    """Returns the tests that fail in a queued run's preflight and are not marked."""
    known = set(words(run.frozen["options"].get("known_failures")))
    return [name for name in failing(preflight.baseline) if name not in known] if preflight.baseline else []


def mark(run: Run) -> bool:
    """Marks the run's failing baseline tests for the project. Returns whether that is in time for this run too."""
    row = run.events.filter(kind="baselined").last()
    ahead = Preflight.objects.filter(run=run).first()
    baseline = row.event if row else ahead and ahead.baseline
    names = failing(baseline) if isinstance(baseline, ev.BaselineRan) else []
    if not names:
        raise UserError(f"The baseline of run {run.pk} names no failing test.")
    with transaction.atomic():
        run = Run.objects.select_for_update().get(pk=run.pk)
        project = Project.objects.select_for_update().get(pk=run.project_id)
        # A worker reads the spec once, when it takes the run.
        in_time = run.status != Status.RUNNING and not run.events.filter(kind="opened").exists()
        for options in (project.options, run.frozen["options"]):
            options["known_failures"] = list(dict.fromkeys([*words(options.get("known_failures")), *names]))
        project.save(update_fields=["options"])
        if in_time:
            run.save(update_fields=["frozen"])
    return in_time


def words(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else value or []
