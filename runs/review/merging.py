"""Accepting: the base branch gets the commit that the user saw, or a merge of it that has passed the checks."""

from dataclasses import replace

from django.conf import settings
from django.utils.module_loading import import_string

from agentdesk.harness import events as ev
from agentdesk.harness.errors import UserError
from agentdesk.harness.workspace import branch_updates, history
from agentdesk.harness.workspace.source import a_few
from runs.models import Run
from runs.report import report

from . import lineage
from .claims import Claim
from .lineage import Clash

MAX_ROUNDS = 3  # of checking, under a base that keeps moving


def origin(run: Run) -> Run:
    """The first of a line of runs that each build on the one before."""
    while earlier := run.after or (run.follows if run.start or "agentdesk" in run.task.options.base else None):
        run = earlier
    return run


def target(run: Run) -> str:
    """The branch that the work is meant for."""
    base = report(origin(run)).base
    if not base:
        raise UserError(f"Run {run.pk} has no base branch. Merge its branch by hand.")
    if base.name == "HEAD":
        raise UserError(f"Run {run.pk} began on a detached HEAD, so it has no base branch. Merge its branch by hand.")
    return base.name.removeprefix("refs/heads/")


def accept(held: Claim, may_take_long: bool) -> str | None:
    run, commit = held.decision.run, held.decision.commit
    store, branch = run.project.store, target(run)
    for _ in range(MAX_ROUNDS):
        tip = branch_updates.tip_of(store, branch)
        result = merged(run, branch, tip, commit)
        lineage.require_nothing_left_out(run, branch_updates.heads_of(store, lineage.branch_names(run)), result)
        if result == tip:
            return f"It is in `{branch}`."
        if differs := store.tree(result) != store.tree(commit):
            branch_updates.safe_work_tree(store, branch, tip, result)  # so that a refusal does not wait for the checks
            held.say(f"`{branch}` has moved. Running setup and the checks on the merge…")
            if not may_take_long:
                return None
            check(held, branch, result)
        held.confirm()
        if branch_updates.advance(store, branch, tip, result):
            checked = "The checks passed on the merge." if run.task.checks else "There are no checks to run on it."
            return f"Merged into `{branch}` as `{result[:10]}`." + f" {checked}" * differs + unverified(run)
    raise UserError(f"`{branch}` kept moving while the checks ran. Accept again when it is quiet.")


def unverified(run: Run) -> str:
    return f" The run ended as “{run.get_status_display()}”, so its work is not verified." * (run.status != "verified")


def merged(run: Run, branch: str, tip: str, commit: str) -> str:
    """The commit that the branch would move to. It is `tip` if the branch has the work already."""
    store = run.project.store
    if history.holds(store.git, tip, commit):
        return tip
    landed = lineage.landed(run, branch, tip, commit)
    if history.holds(store.git, commit, tip):
        return commit
    merge = history.merge(store, tip, commit, landed.commit)
    if merge.conflicts:
        raise Clash(f"`{branch}` has moved, and conflicts with the work in {a_few(merge.conflicts)}.")
    return store.commit_tree(merge.tree, [tip, commit], f"Merge: {run.title}")


def check(held: Claim, branch: str, commit: str) -> None:
    from agentdesk.harness.session import checking
    from agentdesk.harness.session.dry_run import MemoryEventStore, dry_run_setup
    from agentdesk.harness.session.run_context import RunContext
    from agentdesk.harness.state.event_store import LeaseLost
    from runs.execution.run_config import config_for

    run, name = held.decision.run, f"merge-{held.decision.pk}-{held.decision.tries}"
    folder = settings.HOME / "rehearsals" / name
    config = replace(
        config_for(run), name=name, folder=folder, start=commit, seed="", trusted_base=False, deadline=None
    )
    ctx = RunContext(config, MemoryEventStore(), import_string(settings.MODEL_FACTORY))
    held.on_loss = lambda: ctx.cancellation.interrupt("lease")
    try:
        problem = dry_run_setup(ctx)
    except LeaseLost:
        raise UserError("The checks were stopped, and nothing was merged.") from None
    if problem or not ctx.state.verification.baseline:
        raise Clash(f"The merge with `{branch}` could not be checked. {problem}")
    baselines = (row.event for row in run.events.filter(kind="baselined"))
    before = {one.command: one for event in baselines if isinstance(event, ev.BaselineRan) for one in event.checks}
    for result in ctx.state.verification.baseline.checks:
        if not checking.checker(ctx.workspace).is_green(result, before.get(result.command, result)):
            how = "times out" if result.timed_out else "fails"
            raise Clash(f"`{branch}` has moved, and `{result.command}` {how} on the merge.", result.output)
