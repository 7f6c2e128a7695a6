"""Everything before the first request: the base, the clone, setup and the baseline."""

import hashlib
import json
import os
import time
from pathlib import Path
from typing import Any

import msgspec

from agentdesk.harness import events as ev
from agentdesk.harness.errors import UserError
from agentdesk.harness.sandbox.folders import remove
from agentdesk.harness.workspace.git import locked

from . import checking, left_out
from .cancellation import Cancelled, Suspend
from .run_context import RunContext

REBUILT = (
    "The workspace was made afresh from the last checkpoint, and set up again. Ignored files and what you installed "
    "are gone, and so may be your very last edits. See `git diff`."
)
MOVED = "The run moved to another machine, and goes on from the newest checkpoint that reached it. {}See `git diff`."
LOST = "Later checkpoints ({}) did not, so edits that you remember making are missing: check each, and redo it. "
FETCH_AGAIN_S = 60


def arrive(ctx: RunContext) -> None:
    """Takes up a run that another host has worked on. Going back to a commit outdates every host's workspace."""
    if not (transfer := ctx.config.transfer) or not ctx.state.workspace.base:
        return
    relay, commits = transfer.relay, transfer.arriving
    if commits:
        ctx.workspace.ready_mark.unlink(missing_ok=True)  # first, so that not even a failure delivers stale files
    try:
        relay.obtain(ctx.workspace.base, commits[0] if commits else ctx.workspace.head)
    except UserError as problem:
        if ctx.inbox.is_cancelled():
            raise Cancelled from problem
        why = f"Its work cannot be fetched to this host: {problem}. It tries again in a minute."
        raise Suspend(ev.RunSuspended("paused", why, time.time() + FETCH_AGAIN_S)) from problem
    if not relay.has(ctx.workspace.base):
        raise UserError(f"Its base, {ctx.workspace.base[:8]}, is no longer at the project's remote. Run it again.")
    if not commits or (ctx.config.seed and not ctx.state.workspace.rewinds):
        return
    lost, commit = next((place, commit) for place, commit in enumerate(commits) if relay.has(commit))
    conversation = ctx.state.agents.conversations[ev.MAIN]
    if (
        lost and isinstance(conversation.last, ev.Stopped) and not ctx.state.ended
    ):  # its verdict was on work that is gone
        ctx.log.add(ev.Continued())
    ctx.log.add(ev.CheckpointRestored(ctx.store.keep(commit)))
    if conversation.opened:
        ctx.log.add(ev.Message(MOVED.format(LOST.format(lost) if lost else "Any edit made after it is missing. ")))
    ctx.log.save()


def prepare(ctx: RunContext) -> None:
    make_ready(ctx)
    if ctx.config.seed and not ctx.state.workspace.rewinds:  # only now, since the baseline is of the base alone
        ctx.log.save(ev.CheckpointRestored(ctx.config.seed))
        make_ready(ctx)


def make_ready(ctx: RunContext) -> None:
    if not ctx.state.workspace.base:
        base = ctx.store.fetch(ctx.config.start or ctx.options.base)
        ctx.log.save(ev.BaseResolved(base.commit, base.name, base.committed_at, base.warnings))
    if ctx.workspace.is_ready and ctx.state.verification.baseline:
        if not ctx.workspace.needs_setup_again:
            return
        ctx.workspace.checkpoint()  # what setup started ended with the last sandbox, and setup needs a clean place
        left_out.record(ctx.workspace)
    clone_afresh(ctx)
    cache = cache_file(ctx)
    known = json.loads(cache.read_text()) if cache.exists() else {}
    if ctx.state.verification.baseline:
        ctx.workspace.downloads.lend(ctx.workspace.scratch)
        set_up(ctx)
        if ctx.state.agents.conversations[ev.MAIN].opened:
            ctx.log.add(ev.Message(REBUILT))
    else:
        take_baseline(ctx, msgspec.convert(known.get("baseline"), ev.BaselineRan | None))
    leftovers = ctx.workspace.clone.ignore_untracked(known.get("leftovers"))
    ctx.log.save()
    ctx.workspace.ready_mark.touch()
    if not known and not ctx.state.workspace.checkpoint:
        remember(cache, ctx.state.verification.baseline, leftovers)


def clone_afresh(ctx: RunContext) -> None:
    """Under a lock, or an owner that was frozen here would thaw and wipe the work of the one that took over."""
    config = ctx.config
    ctx.workspace.close()
    with locked(config.project_folder / "locks" / f"{config.name}.flock"):
        ctx.log.commit()
        ctx.workspace.ready_mark.unlink(missing_ok=True)  # first, so that half a workspace is never taken for the work
        remove(config.folder)  # what a crash left of an earlier try, so that setup never runs twice in one place
        ctx.workspace.open_clone()


def set_up(ctx: RunContext) -> None:
    if not (command := ctx.options.setup):
        return
    result = checking.checker(ctx).run_setup(ctx.workspace.sandbox)
    ctx.log.save(ev.SetupRan(result, serves=ctx.workspace.sandbox.spare_running()))
    if result.exit_code:
        last_line = result.output.strip().rpartition("\n")[2][:300]
        how = "timed out" if result.timed_out else f"exited with {result.exit_code}"
        raise UserError(f"Setup (`{' '.join(command.split())}`) {how}: {last_line or 'it printed nothing'}")


def take_baseline(ctx: RunContext, known: ev.BaselineRan | None) -> None:
    """On a base that holds no agent's work, the user's own commands may reach any public host."""
    if ctx.config.trusted_base:
        lent = ctx.workspace.downloads.lend_while_learning(ctx.workspace.scratch)
        with ctx.sandboxes.network.learning() as hosts:
            hosts.update(lent or ())
            set_up(ctx)
            if lent is None and not ctx.state.workspace.checkpoint:
                ctx.workspace.downloads.keep(ctx.workspace.scratch, set(hosts))
            found = known or checking.checker(ctx).run_baseline(ctx.workspace.sandbox)
    else:
        hosts = set()
        ctx.workspace.downloads.lend(ctx.workspace.scratch)
        set_up(ctx)
        found = known or checking.checker(ctx).run_baseline(ctx.workspace.sandbox)
    ctx.sandboxes.network.take_refused()
    ctx.log.add(ev.BaselineRan(found.checks, tuple(sorted(hosts)), cached=bool(known), flaky=found.flaky))


def remember(cache: Path, baseline: ev.BaselineRan | None, leftovers: dict[str, Any]) -> None:
    if baseline and not any(check.timed_out for check in baseline.checks):
        cache.parent.mkdir(parents=True, exist_ok=True)
        draft = cache.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps({"baseline": msgspec.to_builtins(baseline), "leftovers": leftovers}))
        draft.replace(cache)


def cache_file(ctx: RunContext) -> Path:
    key = [ctx.workspace.base, ctx.options.setup, ctx.spec.checks, ctx.config.path, ctx.options.sandbox]
    key += [ctx.config.secrets.fingerprint, ctx.options.services]
    return ctx.config.project_folder / "baselines" / f"{hashlib.sha256(msgspec.json.encode(key)).hexdigest()}.json"
