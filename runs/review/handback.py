"""Hands work that conflicts with its moved base to a new run, which starts with the part that still applies."""

from django.db import transaction
from django.db.models import F

from agentdesk.harness.errors import UserError
from agentdesk.harness.workspace import branch_updates, history
from runs import actions, bus
from runs.execution import run_config
from runs.models import Run, transitions
from runs.models.review import Decision
from runs.report.markdown import fenced

from . import decisions, lineage, merging

MAX_DIFF = 60_000  # characters


def hand_back(run: Run, commit: str) -> None:
    if not (clash := transitions.decision_on(run)) or clash.stage != Decision.Stage.CLASHED:
        if clash and clash.successor_id:
            return
        raise UserError(f"Run {run.pk} has no conflict to hand back. Try to accept it first.")
    run_config.fetch_work(run, run.commit)
    tip = branch_updates.tip_of(run.project.store, merging.target(run))
    seed, left_out = carry_over(run, tip, clash.commit)
    with transaction.atomic():
        run = decisions.as_seen(run, commit)
        row = Decision.objects.filter(pk=clash.pk, ended=F("run__ended"), stage=Decision.Stage.CLASHED)
        if not row.exists():
            return
        same = {name: getattr(run, name) for name in ("project", "spec", "title", "model", "frozen")}
        actions.store(new := Run(**same, follows=run, start=tip))
        new.inbox.create(kind="message", fields={"text": briefing(clash, left_out)})
        text = f"Run {new.pk} redoes it on the moved base."
        transitions.hand_back(run, successor=new, seed=seed, text=text)
    bus.publish(run.pk)
    actions.announce(new)


def carry_over(run: Run, tip: str, commit: str) -> tuple[str, str]:
    """Returns a commit of the files to start with, and the diff that they lack.

    The files have no conflict markers, which could make setup fail.
    """
    store = run.project.store
    try:
        landed = lineage.landed(run, merging.target(run), tip, commit)
    except UserError:
        return "", store.diff(run.base, commit)
    merge = history.merge(store, tip, commit, landed.commit)
    seed = store.commit_tree(merge.tree, [tip], "Carry the work over")
    if not merge.conflicts:
        return seed, ""
    theirs = {change.path for change in store.changes(run.base, commit)}
    # A conflict can be named by a path that only the base has, after a rename.
    paths = merge.conflicts if theirs.issuperset(merge.conflicts) else []
    return store.graft(seed, tip, merge.conflicts), store.diff(run.base, commit, paths)


def briefing(clash: Decision, left_out: str) -> str:
    parts = [
        f"An earlier run did this task, but its work could not be merged. {clash.text}",
        clash.output and fenced(clash.output, "text"),
        "You start on the moved base. What merged cleanly is already in your workspace: see `git diff`.",
        left_out and "Make the rest of this earlier change, keeping what the base has gained:",
        left_out and fenced(left_out[:MAX_DIFF], "diff"),
        "The diff is cut short. Work the rest out from the task." * (len(left_out) > MAX_DIFF),
    ]
    return "\n\n".join(filter(None, parts))
