"""Accepting: the base branch gets the commit that the user saw, or a merge of it that has passed the checks."""

from dataclasses import replace

from django.conf import settings
from django.utils.module_loading import import_string

from agentdesk.harness import events as ev
from agentdesk.harness.errors import Problem
from agentdesk.harness.workspace import landing
from agentdesk.harness.workspace.source import a_few
from runs.models import Run
from runs.report import report

from .claims import Claim

MAX_ROUNDS = 3  # of checking, under a base that keeps moving
MAX_OUTPUT = 4000


class Clash(Problem):
    """The work and the moved base do not go together."""

    def __init__(self, text: str, output: str = "") -> None:
        super().__init__(text)
        self.output = output[-MAX_OUTPUT:].replace("\0", "")


def origin(run: Run) -> Run:
    """The first of a line of runs that each build on the one before."""
    while earlier := run.after or (run.follows if run.start or "agentdesk" in run.task.options.base else None):
        run = earlier
    return run


def target(run: Run) -> str:
    """The branch that the work is meant for."""
    base = report(origin(run)).base
    if not base:
        raise Problem(f"Run {run.pk} has no base branch. Merge its branch by hand.")
    if base.name == "HEAD":
        raise Problem(f"Run {run.pk} began on a detached HEAD, so it has no base branch. Merge its branch by hand.")
    return base.name.removeprefix("refs/heads/")


def accept(held: Claim, may_take_long: bool) -> str | None:
    run, commit = held.decision.run, held.decision.commit
    store, branch = run.project.store, target(run)
    for _ in range(MAX_ROUNDS):
        tip = landing.tip_of(store, branch)
        if landing.holds(store.git, tip, commit):
            return f"It is in `{branch}`."
        result = commit if tip == run.base else merged(run, branch, tip, commit)
        if differs := store.tree(result) != store.tree(commit):
            landing.safe_work_tree(store, branch, tip, result)  # so that a refusal does not wait for the checks
            held.say(f"`{branch}` has moved. Running setup and the checks on the merge…")
            if not may_take_long:
                return None
            check(held, branch, result)
        held.confirm()
        if landing.advance(store, branch, tip, result):
            checked = "The checks passed on the merge." if run.task.checks else "There are no checks to run on it."
            unverified = f" The run ended `{run.status}`, so its work is not verified." * (run.status != "verified")
            return f"Merged into `{branch}` as `{result[:10]}`." + f" {checked}" * differs + unverified
    raise Problem(f"`{branch}` kept moving while the checks ran. Accept again when it is quiet.")


def merged(run: Run, branch: str, tip: str, commit: str) -> str:
    store = run.project.store
    if not landing.holds(store.git, tip, run.base):
        if first := run.project.runs.filter(commit=run.base).exclude(base=run.base).first():
            raise Problem(f"It builds on run {first.pk}, which is not in `{branch}`. Accept that run first.")
        raise Clash(f"`{branch}` no longer holds the commit that the run began on, and a merge would bring it back.")
    commit = after_landed(run, tip, commit)
    if landing.holds(store.git, commit, tip):
        return commit
    merge = landing.merge(store, tip, commit)
    if merge.conflicts:
        raise Clash(f"`{branch}` has moved, and conflicts with the work in {a_few(merge.conflicts)}.")
    return store.commit_tree(merge.tree, [tip, commit], f"Merge: {run.title}")


def after_landed(run: Run, tip: str, commit: str) -> str:
    """The work as a child of the run's last ending that `tip` holds.

    Each ending is one commit on the run's base. Merged as that, whatever it undid of an accepted one would stay.
    """
    store = run.project.store
    for row in run.events.filter(kind="ended").order_by("-seq"):
        earlier = row.event.commit if isinstance(row.event, ev.Ended) else ""
        if earlier not in ("", run.base, commit) and landing.holds(store.git, tip, earlier):
            return store.commit_tree(store.tree(commit), [earlier, commit], f"Revise: {run.title}")
    return commit


def check(held: Claim, branch: str, commit: str) -> None:
    from agentdesk.harness.desk import Desk
    from agentdesk.harness.journal import LeaseLost
    from agentdesk.harness.rehearsal import Scratchpad, rehearse
    from agentdesk.harness.verify.checks import is_green
    from runs.orders import order_for

    run, name = held.decision.run, f"merge-{held.decision.pk}-{held.decision.tries}"
    folder = settings.HOME / "rehearsals" / name
    order = replace(order_for(run), name=name, folder=folder, start=commit, seed="", trusted_base=False, deadline=None)
    desk = Desk(order, Scratchpad(), import_string(settings.MODEL_FACTORY))
    held.on_loss = lambda: desk.interrupt("lease")
    try:
        problem = rehearse(desk)
    except LeaseLost:
        raise Problem("The checks were stopped, and nothing was merged.") from None
    if problem or not desk.state.baseline:
        raise Clash(f"The merge with `{branch}` could not be checked. {problem}")
    baselines = (row.event for row in run.events.filter(kind="baselined"))
    before = {one.command: one for event in baselines if isinstance(event, ev.Baselined) for one in event.checks}
    for result in desk.state.baseline.checks:
        if not is_green(desk, result, before.get(result.command, result)):
            how = "times out" if result.timed_out else "fails"
            raise Clash(f"`{branch}` has moved, and `{result.command}` {how} on the merge.", result.output)
