"""Runs the held-out tests on a finished run's work, in a fresh checkout and a sandbox of their own."""

import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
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
from agentdesk.harness.results import Test
from agentdesk.harness.verify import checks
from agentdesk.harness.verify.trial import Trial
from agentdesk.harness.workspace.git import locked
from runs.models import Run
from runs.models.evaluation import Attempt
from runs.orders import order_for

from . import repos
from .tasks import Task, fingerprint

APPLY_S = 120
NAMED = 3
# The files of the test patch go back to the base first, whatever the agent did to them.
APPLY = 'patch=$1; shift; for path; do rm -rf -- "$path"; git checkout-index -qf -- "$path"; done; git apply "$patch"'
UNITTEST = re.compile(r"(\w+) \(([\w.]+)\)")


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
        check = checks.run(desk, sandbox, command_for(task, origin.test_paths), checks.longest_step(desk))
    if not check.tests:
        return f"No test was seen to run: {last_line(check.output)}"
    wrong = unmet(task, check.tests)
    return f"{len(wrong)} did not pass, such as {', '.join(wrong[:NAMED])}" if wrong else ""


def command_for(task: Task, patched: Sequence[str]) -> str:
    tests = [*task.fail_to_pass, *task.pass_to_pass]
    files = sorted({name.partition("::")[0] for name in tests if "::" in name}) or patched
    words = {"files": shlex.join(files), "tests": shlex.join(map(dotted, tests))}
    return re.sub(r"\{(files|tests)\}", lambda found: words[found[1]], task.test)


def dotted(name: str) -> str:
    """unittest prints `test (module.Class)`, or since 3.11 `test (module.Class.test)`."""
    found = UNITTEST.fullmatch(name)
    return f"{found[2].removesuffix(f'.{found[1]}')}.{found[1]}" if found else name


def unmet(task: Task, tests: Sequence[Test]) -> list[str]:
    """A test that was not seen did not pass. SWE-bench cuts some names at a space, and gives some no file."""
    exact = {test.name: {test.outcome} for test in tests}
    short: defaultdict[str, set[str]] = defaultdict(set)
    for test in tests:
        for alias in (test.name.partition(" ")[0], test.name.rpartition("::")[2]):
            short[alias].add(test.outcome)
    allowed = dict.fromkeys(task.pass_to_pass, frozenset({"passed", "skipped"}))
    allowed |= dict.fromkeys(task.fail_to_pass, frozenset({"passed"}))
    return [
        name for name, fine in allowed.items() if not fine >= (exact.get(dotted(name)) or short[name] or {"unseen"})
    ]


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2][:300]
