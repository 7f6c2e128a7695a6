"""Tries what a queued run will need while the user is still awake. It costs no money, and holds no run."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.db import DatabaseError, connection, transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from agentdesk.harness import events as ev
from agentdesk.harness.errors import UserError
from runs import bus, maintenance
from runs.models import Preflight, Run
from runs.models.notify import Channel
from runs.notify import outbox
from runs.projects import allowlist, provider

Stage = Preflight.Stage
GRACE = timedelta(seconds=2)  # for an idle worker to take the run, which makes a preflight needless
TERM = timedelta(seconds=20)
RENEW_EVERY_S = 2
MAX_TRIES = 3
CANNOT_RUN = (126, 127)  # the shell's exit codes for a command that it cannot execute, or cannot find


def request(run: Run) -> None:
    """A new row, so that a try that is under way writes nothing more."""
    Preflight.objects.filter(run=run).delete()
    Preflight.objects.create(run=run, free_at=timezone.now() + (timedelta() if run.wake_at else GRACE))


def claim() -> Callable[[], None] | None:
    """A host rehearses one run at a time, so that the basics of the next never wait for a long test suite."""
    now, host = timezone.now(), socket.gethostname()
    rows = list(
        Preflight.objects.filter(run__host=settings.HOST)
        .exclude(stage=Stage.DONE)
        .defer("checks")
        .order_by("stage", "pk")
    )
    rehearsing = any(row.stage == Stage.REHEARSAL and row.host == host and row.free_at > now for row in rows)
    for row in rows:
        if row.free_at <= now and not (rehearsing and row.stage == Stage.REHEARSAL):
            same = Preflight.objects.filter(pk=row.pk, stage=row.stage)
            if same.filter(tries=row.tries).update(tries=row.tries + 1, free_at=now + TERM, host=host):
                return partial(perform, same.filter(tries=row.tries + 1))
    return None


def perform(mine: QuerySet[Preflight]) -> None:
    if not (found := mine.select_related("run__project").first()):
        return
    stage, baselined = Stage.DONE, ""
    if found.tries > MAX_TRIES:
        checks = [result("preflight", False, f"It was cut short {MAX_TRIES} times. The log of `serve` may say why.")]
    elif found.stage == Stage.REHEARSAL:
        checks, baselined = rehearsal(found.run, mine)
    else:
        with renewing(mine, lambda: None):
            checks = [attempt(name, check, found.run) for name, check in BASICS.items()]
        if all(check["ok"] or check["name"] == "key" for check in checks):  # setup needs no key
            stage = Stage.REHEARSAL
    with transaction.atomic():
        kept = mine.update(
            stage=stage, checks=found.checks + checks, baselined=baselined, tries=0, host="", free_at=timezone.now()
        )
        if kept and (failed := [check["name"] for check in checks if not check["ok"]]):
            outbox.not_ready(found.run, found.pk, failed)
    bus.publish(found.run_id)


@contextmanager
def renewing(mine: QuerySet[Preflight], when_lost: Callable[[], None]) -> Iterator[None]:
    """The claim is lost when the run starts or is cancelled."""
    done = threading.Event()

    def renew() -> None:
        while not done.wait(RENEW_EVERY_S):
            try:
                if not mine.update(free_at=timezone.now() + TERM):
                    when_lost()
            except DatabaseError:
                connection.close()  # the next try reconnects
        connection.close()

    thread = threading.Thread(target=renew, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def result(name: str, ok: bool, text: str) -> dict[str, Any]:
    return {"name": name, "ok": ok, "text": text}


def attempt(name: str, check: Callable[[Run], str], run: Run) -> dict[str, Any]:
    try:
        return result(name, True, check(run))
    except (UserError, OSError) as problem:
        return result(name, False, str(problem))


def key(run: Run) -> str:
    provider.limits(run.model)
    return "The provider answers."


def sandbox(run: Run) -> str:
    from agentdesk.harness.sandbox import probe

    if run.task.options.sandbox != "on":
        return "The spec turns it off."
    probe()
    return "A command stayed within its walls."


def disk(run: Run) -> str:
    if short := maintenance.shortage():
        raise UserError(short)
    return "There is enough disk and memory."


def notifications(run: Run) -> str:
    """Only ever a hint, since a run needs none."""
    if not (channels := list(Channel.objects.all())):
        return "None are set up, so a question will wait unseen. Add one in Settings."
    if failing := [channel.label for channel in channels if channel.error]:
        return f"The last one to {', '.join(failing)} failed. Send a test from Settings."
    return f"They go to {', '.join(channel.label for channel in channels)}."


# Each takes seconds at most, and returns what it found or raises Problem with the fix. Add a check here.
BASICS: dict[str, Callable[[Run], str]] = {"key": key, "sandbox": sandbox, "disk": disk, "notifications": notifications}


def rehearsal(run: Run, mine: QuerySet[Preflight]) -> tuple[list[dict[str, Any]], str]:
    from agentdesk.harness.session.dry_run import MemoryEventStore, dry_run_setup
    from agentdesk.harness.session.run_context import RunContext
    from agentdesk.harness.state.event_store import LeaseLost

    from .run_config import config_for

    config = replace(config_for(run), folder=settings.HOME / "rehearsals" / str(run.pk), deadline=None, transfer=None)
    ctx = RunContext(config, pad := MemoryEventStore(), import_string(settings.MODEL_FACTORY))
    try:
        with renewing(mine, lambda: ctx.cancellation.interrupt("lease")):
            problem = dry_run_setup(ctx)
    except LeaseLost:
        return [], ""
    baseline = next((event for event in pad.events if isinstance(event, ev.BaselineRan)), None)
    if problem or not baseline:
        return [result("setup" if ctx.state.workspace.base else "base", False, problem)], ""
    with transaction.atomic():
        allowlist.learn(run.project_id, baseline.hosts)
    setup = result("setup", True, "It ran." if run.task.options.setup else "There is none.")
    return [setup, judge(baseline)], ev.encode(baseline)


def judge(baseline: ev.BaselineRan) -> dict[str, Any]:
    """A check that fails is not broken, since the task may be to mend it."""
    for check in baseline.checks:
        if check.timed_out or check.exit_code in CANNOT_RUN:
            how = "timed out" if check.timed_out else "names a program that cannot be run"
            return result("checks", False, f"`{check.command}` {how}.")
    if failed := [f"`{check.command}`" for check in baseline.checks if check.exit_code]:
        return result("checks", True, f"They run. Before any work, this fails: {', '.join(failed)}.")
    return result("checks", True, "They pass." if baseline.checks else "There are none, so it cannot be verified.")
