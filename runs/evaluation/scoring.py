"""Runs the held-out tests on a finished run's work, in a fresh checkout and a sandbox of their own."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from django.conf import settings
from django.utils.module_loading import import_string

from agentdesk.harness import events as ev
from agentdesk.harness.desk import Desk
from agentdesk.harness.folders import remove
from agentdesk.harness.rehearsal import Scratchpad
from agentdesk.harness.restarts import restarting
from agentdesk.harness.verify import checks
from agentdesk.harness.verify.trial import Trial
from agentdesk.harness.workspace.git import locked
from runs.models import Run
from runs.models.evaluation import Attempt
from runs.orders import order_for

from . import repos
from .names import command_for, unmet
from .tasks import Task, fingerprint

APPLY_S = 120
NAMED = 3
# The files of the test patch go back to the base first, whatever the agent did to them.
APPLY = 'patch=$1; shift; for path; do rm -rf -- "$path"; git checkout-index -qf -- "$path"; done; git apply "$patch"'


def score(attempt: Attempt, task: Task, beside: Path) -> None:
    run = attempt.run = Run.objects.get(pk=attempt.run_id)
    stamp = f"{run.commit}:{fingerprint(task.test_patch, task.fail_to_pass, task.pass_to_pass, task.test)}"
    if run.is_open or attempt.scored == stamp:
        return
    if run.commit in ("", run.base):
        note = f"The run changed nothing. {run.reason}".strip()
    else:
        note = restarting(partial(try_out, run, task, repos.fetch(task, beside)))
    attempt.scored, attempt.solved, attempt.note = stamp, not note, note
    attempt.save(update_fields=["scored", "solved", "note"])


def try_out(run: Run, task: Task, origin: repos.Origin) -> str:
    """Why the task is not solved, if it is not."""
    order = replace(order_for(run), folder=settings.HOME / "evaluation" / "scoring" / str(run.pk), deadline=None)
    desk = Desk(order, Scratchpad(), import_string(settings.MODEL_FACTORY))
    desk.log.save(ev.Based(run.base, "main", 0, ()))
    with locked(order.folder.with_suffix(".flock")), desk.resources:
        desk.resources.callback(remove, order.folder)
        trial = desk.resources.enter_context(closing(Trial(desk, "proof", run.commit)))
        sandbox = trial.sandbox
        if trial.broken_setup:
            return f"Setup failed: {last_line(trial.broken_setup.output)}"
        if origin.test_paths:
            sandbox.write(patch := f"{sandbox.tmp}/tests.patch", origin.test_patch)
            applied = sandbox.run(["bash", "-c", APPLY, "apply", patch, *origin.test_paths], timeout=APPLY_S)
            if applied.exit_code:
                return f"The test patch did not apply: {last_line(applied.output)}"
        command = command_for(task, origin.test_paths, order.store.files(run.commit))
        check = checks.run(desk, sandbox, command, checks.longest_step(desk))
    if not check.tests:
        return f"No test was seen to run: {last_line(check.output)}"
    wrong = unmet(task, check.tests)
    return f"{len(wrong)} did not pass, such as {', '.join(wrong[:NAMED])}" if wrong else ""


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2][:300]
