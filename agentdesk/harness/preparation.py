"""Everything before the first request: the base, the clone, setup and the baseline."""

import hashlib
import json
import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import msgspec

from . import events as ev
from .desk import Desk
from .errors import Problem
from .folders import remove
from .results import Check
from .sandbox import Sandbox
from .verify.runners import run_check

LONGEST_STEP_S = 3600  # for setup, and for each check on the base


def prepare(desk: Desk) -> None:
    if not desk.state.base:
        base = desk.store.fetch(desk.options.base)
        desk.log.save(ev.Based(base.commit, base.name, base.committed_at, base.warnings))
    ready = desk.order.folder / "ready"
    if ready.exists() and desk.state.baseline:
        return
    remove(desk.order.folder)  # what a crash left of an earlier try, so that setup never runs twice in one place
    cache = cache_file(desk)
    known = json.loads(cache.read_text()) if cache.exists() else {}
    if desk.state.baseline:
        set_up(desk, desk.sandbox)
    else:
        take_baseline(desk, msgspec.convert(known.get("baseline"), ev.Baselined | None))
    leftovers = desk.clone.ignore_untracked(known.get("leftovers"))
    desk.log.save()
    ready.touch()
    if not known and not desk.state.checkpoint:
        remember(cache, desk.state.baseline, leftovers)


def set_up(desk: Desk, sandbox: Sandbox) -> None:
    if not (command := desk.options.setup):
        return
    result = run_setup(desk, sandbox)
    desk.log.save(ev.SetUp(result))
    if result.exit_code:
        last_line = result.output.strip().rpartition("\n")[2][:300]
        how = "timed out" if result.timed_out else f"exited with {result.exit_code}"
        raise Problem(f"Setup (`{' '.join(command.split())}`) {how}: {last_line or 'it printed nothing'}")


def run_setup(desk: Desk, sandbox: Sandbox) -> Check:
    command = desk.options.setup
    outcome = sandbox.run(["bash", "-eo", "pipefail", "-c", command], timeout=longest_step(desk))
    desk.safe_point()
    return Check(command, outcome.exit_code or 0, outcome.seconds, outcome.output, outcome.stopped == "timeout")


def take_baseline(desk: Desk, known: ev.Baselined | None) -> None:
    """On a base that holds no agent's work, the user's own commands may reach any public host."""
    with desk.network.learning() if desk.order.trusted_base else nullcontext(set[str]()) as hosts:
        set_up(desk, desk.sandbox)
        checks = known.checks if known else tuple(baseline_check(desk, command) for command in desk.spec.checks)
    desk.network.take_refused()
    desk.log.add(ev.Baselined(checks, tuple(sorted(hosts)), cached=bool(known)))


def remember(cache: Path, baseline: ev.Baselined | None, leftovers: dict[str, Any]) -> None:
    if baseline and not any(check.timed_out for check in baseline.checks):
        cache.parent.mkdir(parents=True, exist_ok=True)
        draft = cache.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps({"baseline": msgspec.to_builtins(baseline), "leftovers": leftovers}))
        draft.replace(cache)


def baseline_check(desk: Desk, command: str) -> Check:
    result = run_check(desk.sandbox, command, longest_step(desk))
    desk.safe_point()
    return result


def cache_file(desk: Desk) -> Path:
    key = [desk.base, desk.options.setup, desk.spec.checks, desk.order.path, desk.options.sandbox]
    return desk.order.project_folder / "baselines" / f"{hashlib.sha256(msgspec.json.encode(key)).hexdigest()}.json"


def longest_step(desk: Desk) -> float:
    return min(LONGEST_STEP_S, desk.options.max_minutes * 60)
