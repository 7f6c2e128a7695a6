"""Everything before the first request: the base, the clone, setup and the baseline."""

import hashlib
import json
import os
import time
from pathlib import Path
from typing import Any

import msgspec

from . import downloads, left_out
from . import events as ev
from .desk import Cancelled, Desk, Park
from .errors import Problem
from .folders import remove
from .verify import checks
from .workspace.git import locked

REBUILT = (
    "The workspace was made afresh from the last checkpoint, and set up again. Ignored files and what you installed "
    "are gone, and so may be your very last edits. See `git diff`."
)
MOVED = "The run moved to another machine, and goes on from the newest checkpoint that reached it. {}See `git diff`."
LOST = "Later checkpoints ({}) did not, so edits that you remember making are missing: check each, and redo it. "
FETCH_AGAIN_S = 60


def arrive(desk: Desk) -> None:
    """Takes up a run that another host has worked on. Going back to a commit outdates every host's workspace."""
    if not (journey := desk.order.journey) or not desk.state.base:
        return
    relay, commits = journey.relay, journey.arriving
    if commits:
        desk.ready_mark.unlink(missing_ok=True)  # first, so that not even a failure delivers stale files
    try:
        relay.obtain(desk.base, commits[0] if commits else desk.state.checkpoint or desk.base)
    except Problem as problem:
        if desk.is_cancelled():
            raise Cancelled from problem
        why = f"Its work cannot be fetched to this host: {problem}. It tries again in a minute."
        raise Park(ev.Parked("paused", why, time.time() + FETCH_AGAIN_S)) from problem
    if not relay.has(desk.base):
        raise Problem(f"Its base, {desk.base[:8]}, is no longer at the project's remote. Run it again.")
    if not commits or (desk.order.seed and not desk.state.rewinds):
        return
    lost, commit = next((place, commit) for place, commit in enumerate(commits) if relay.has(commit))
    talk = desk.state.talks[ev.MAIN]
    if lost and isinstance(talk.last, ev.Stopped) and not desk.state.ended:  # its verdict was on work that is gone
        desk.log.add(ev.Continued())
    desk.log.add(ev.Rewound(desk.store.keep(commit)))
    if talk.opened:
        desk.log.add(ev.Told(MOVED.format(LOST.format(lost) if lost else "Any edit made after it is missing. ")))
    desk.log.save()


def prepare(desk: Desk) -> None:
    make_ready(desk)
    if desk.order.seed and not desk.state.rewinds:  # only now, since the baseline is of the base alone
        desk.log.save(ev.Rewound(desk.order.seed))
        make_ready(desk)


def make_ready(desk: Desk) -> None:
    if not desk.state.base:
        base = desk.store.fetch(desk.order.start or desk.options.base)
        desk.log.save(ev.Based(base.commit, base.name, base.committed_at, base.warnings))
    if desk.is_ready and desk.state.baseline:
        if not desk.state.serves or ("sandbox" in vars(desk) and not desk.sandbox.lost_services):
            return
        desk.checkpoint()  # what setup started ended with the last sandbox, and setup needs a clean place
        left_out.record(desk)
    clone_afresh(desk)
    cache = cache_file(desk)
    known = json.loads(cache.read_text()) if cache.exists() else {}
    if desk.state.baseline:
        downloads.lend(desk, desk.scratch)
        set_up(desk)
        if desk.state.talks[ev.MAIN].opened:
            desk.log.add(ev.Told(REBUILT))
    else:
        take_baseline(desk, msgspec.convert(known.get("baseline"), ev.Baselined | None))
    leftovers = desk.clone.ignore_untracked(known.get("leftovers"))
    desk.log.save()
    desk.ready_mark.touch()
    if not known and not desk.state.checkpoint:
        remember(cache, desk.state.baseline, leftovers)


def clone_afresh(desk: Desk) -> None:
    """Under a lock, or an owner that was frozen here would thaw and wipe the work of the one that took over."""
    order = desk.order
    desk.clear()
    with locked(order.project_folder / "locks" / f"{order.name}.flock"):
        desk.log.commit()
        desk.ready_mark.unlink(missing_ok=True)  # first, so that half a workspace is never taken for the work
        remove(order.folder)  # what a crash left of an earlier try, so that setup never runs twice in one place
        _ = desk.clone


def set_up(desk: Desk) -> None:
    if not (command := desk.options.setup):
        return
    result = checks.run_setup(desk, desk.sandbox)
    desk.log.save(ev.SetUp(result, serves=desk.sandbox.spare_running()))
    if result.exit_code:
        last_line = result.output.strip().rpartition("\n")[2][:300]
        how = "timed out" if result.timed_out else f"exited with {result.exit_code}"
        raise Problem(f"Setup (`{' '.join(command.split())}`) {how}: {last_line or 'it printed nothing'}")


def take_baseline(desk: Desk, known: ev.Baselined | None) -> None:
    """On a base that holds no agent's work, the user's own commands may reach any public host."""
    if desk.order.trusted_base:
        lent = downloads.lend_while_learning(desk, desk.scratch)
        with desk.network.learning() as hosts:
            hosts.update(lent or ())
            set_up(desk)
            if lent is None and not desk.state.checkpoint:
                downloads.keep(desk, desk.scratch, set(hosts))
            found = known or run_baseline(desk)
    else:
        hosts = set()
        downloads.lend(desk, desk.scratch)
        set_up(desk)
        found = known or run_baseline(desk)
    desk.network.take_refused()
    desk.log.add(ev.Baselined(found.checks, tuple(sorted(hosts)), cached=bool(known), flaky=found.flaky))


def run_baseline(desk: Desk) -> ev.Baselined:
    seconds = checks.longest_step(desk)
    results = tuple(checks.run(desk, desk.sandbox, command, seconds) for command in desk.spec.checks)
    failures = [test for check in results if not check.timed_out for test in check.failures]
    flaky = checks.passing_alone(desk, desk.sandbox, failures, seconds) if len(failures) <= checks.MAX_RERUNS else []
    return ev.Baselined(results, flaky=tuple(flaky))


def remember(cache: Path, baseline: ev.Baselined | None, leftovers: dict[str, Any]) -> None:
    if baseline and not any(check.timed_out for check in baseline.checks):
        cache.parent.mkdir(parents=True, exist_ok=True)
        draft = cache.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps({"baseline": msgspec.to_builtins(baseline), "leftovers": leftovers}))
        draft.replace(cache)


def cache_file(desk: Desk) -> Path:
    key = [desk.base, desk.options.setup, desk.spec.checks, desk.order.path, desk.options.sandbox]
    key += [desk.order.secrets.fingerprint, desk.options.services]
    return desk.order.project_folder / "baselines" / f"{hashlib.sha256(msgspec.json.encode(key)).hexdigest()}.json"
