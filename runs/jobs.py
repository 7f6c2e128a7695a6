"""One spell of work on a run: from taking its lease until it ends or parks."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields

from django.conf import settings
from django.db import DatabaseError, connection
from django.utils.module_loading import import_string

from agentdesk.harness import events as ev
from agentdesk.harness import job
from agentdesk.harness.desk import Desk, Interruption
from agentdesk.harness.journal import LeaseLost, Tally
from agentdesk.harness.masking import Mask

from . import bus, crashes, lease
from .journal import Journal
from .models import Run, Status
from .orders import order_for
from .upkeep import full_disk

LOOK_EVERY_S = 0.25  # for a cancel
RENEW_EVERY_S = 3
SHORTEST_SLEEP_S = 20
PAUSE_AGAIN_S = 1


def work(run_id: int) -> None:
    """RQ's job. It may be delivered twice or late: whoever does not get the lease does nothing."""
    if held := lease.claim(run_id, lease.due()):
        work_under(held)


def work_under(held: lease.Lease, ctrl_c: Interruption = "shutdown", journal: type[Journal] = Journal) -> None:
    try:
        work_until_released(held, ctrl_c, journal)
    except full_disk.DiskFull:
        pause_for_disk(held, journal)


def pause_for_disk(held: lease.Lease, journal: type[Journal]) -> None:
    """Tries until the database takes it, so that a full disk never counts as a crash of the run."""
    while True:
        full_disk.manage_reserve()
        try:
            with suppress(LeaseLost):
                run = Run.objects.select_related("project").get(pk=held.run)
                paused = ev.Parked("paused", full_disk.MESSAGE, clock=run.seconds)
                if run.status == Status.RUNNING:
                    journal(run, held).store([paused], stored_tally(run))
            return
        except DatabaseError:
            connection.close()
            time.sleep(PAUSE_AGAIN_S)


def stored_tally(run: Run) -> Tally:
    return Tally(**{field.name: getattr(run, field.name) for field in fields(Tally)})


def work_until_released(held: lease.Lease, ctrl_c: Interruption, journal: type[Journal]) -> None:
    run = Run.objects.select_related("project").get(pk=held.run)
    bus.publish(run.pk)
    if run.crashes > crashes.MAX_CRASHES:  # even ending it kills the worker, so nothing of it is touched
        ended = ev.Ended("failed", crashes.reason(run), branch=run.branch, commit=run.commit, clock=run.seconds)
        journal(run, held).append([ended], stored_tally(run))
        return
    mask = Mask()
    try:
        order = order_for(run)
        mask = order.secrets.mask
        desk = Desk(order, journal(run, held), import_string(settings.MODEL_FACTORY))
        if run.crashes:
            desk.log.add(ev.Resumed(run.crash))
        with watched(desk, held), stopping_on_signals(desk, ctrl_c):
            job.work(desk, fail=crashes.reason(run) if run.crashes == crashes.MAX_CRASHES else "")
    except Exception as error:
        connection.close()
        if full_disk.is_full():
            raise full_disk.DiskFull from error
        crashes.died(os.getpid(), mask.text(repr(error), printed=True))
        raise


@contextmanager
def watched(desk: Desk, held: lease.Lease) -> Iterator[None]:
    """Renews the lease, and interrupts the work when it is lost, the user cancels or the disk is full."""
    done = threading.Event()

    def watch() -> None:
        renewed, offset = time.time(), time.time() - time.monotonic()
        while not done.wait(LOOK_EVERY_S):
            earlier, offset = offset, time.time() - time.monotonic()  # the monotonic clock stands still in sleep
            if offset - earlier > SHORTEST_SLEEP_S:
                desk.log.add(ev.Slept(round(offset - earlier)))
            if full_disk.is_full():
                desk.interrupt(desk.interruption or "shutdown")
            try:
                if abs(time.time() - renewed) > RENEW_EVERY_S:
                    if not held.renew():
                        desk.interrupt("lease")
                    renewed = time.time()
                if why := desk.interruption or ("cancel" if desk.is_cancelled() else None):
                    desk.interrupt(why)
            except DatabaseError:
                connection.close()  # the next look reconnects; the fence keeps the log safe meanwhile
        connection.close()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


@contextmanager
def stopping_on_signals(desk: Desk, ctrl_c: Interruption) -> Iterator[None]:
    numbers = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()

    def stop(number: int, _: object) -> None:
        # The watcher does the rest, since a handler may take no lock.
        desk.interruption = desk.interruption or (ctrl_c if number == signal.SIGINT else "shutdown")

    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
