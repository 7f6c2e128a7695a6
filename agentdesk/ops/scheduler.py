"""The one process of a data folder that does what no run does: the queue's chores, errands, and upkeep."""

import fcntl
import logging
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from multiprocessing.process import BaseProcess
from typing import IO

from django.db import connections

from runs import tasks
from runs.maintenance import backup, full_disk, locks, pruning, schema, usage
from runs.queue import hosts

from . import awake, forks, horse
from .child import OUTDATED
from .signals import on_stop

logger = logging.getLogger(__name__)

TICK_S = 1
EMPTY_TICK_S = 5  # with nothing waiting, when the chores are most of what agentdesk costs
ERRANDS_AT_ONCE = 2
REQUESTS_AT_ONCE = 1  # more, for when preflights have taken those places
NOTICES_AT_ONCE = 3
UNWIND_S = 3
AWAKE_EVERY_S = 3
COMPLAIN_EVERY_S = 60
TIDY_EVERY_S = 3600
CRAMPED_TIDY_EVERY_S = 60
FIRST_TIDY_S = 60  # after the runs have resumed


@dataclass
class Duty:
    action: Callable[[], object]
    every_s: float = 0
    due: float = 0
    quiet_until: float = 0

    def attend(self) -> None:
        if (now := time.monotonic()) < self.due:
            return
        self.due = now + self.every_s
        try:
            self.action()
        except Exception:
            connections.close_all()
            if now >= self.quiet_until:
                self.quiet_until = now + COMPLAIN_EVERY_S
                logger.exception("A chore failed, and will be tried again.")


class Errands:
    """Slow jobs, each in a process of its own. The kinds have places of their own, so that none starves another."""

    def __init__(self) -> None:
        self.running: list[BaseProcess] = []
        self.serving: list[BaseProcess] = []
        self.notifying: list[BaseProcess] = []
        self.tidying: list[BaseProcess] = []
        self.tidied = time.monotonic() - TIDY_EVERY_S + FIRST_TIDY_S

    def send(self) -> None:
        fill(self.running, ERRANDS_AT_ONCE, tasks.next_errand)
        fill(self.serving, REQUESTS_AT_ONCE, tasks.next_request)

    def notify(self) -> None:
        fill(self.notifying, NOTICES_AT_ONCE, tasks.next_notice)

    def tidy(self) -> None:
        self.tidying = [process for process in self.tidying if process.is_alive()]
        rest_s = CRAMPED_TIDY_EVERY_S if pruning.is_cramped() else TIDY_EVERY_S
        if not self.tidying and time.monotonic() - self.tidied >= rest_s:
            self.tidied = time.monotonic()
            self.tidying = [forks.start(partial(run_errand, tidy))]

    def stop(self) -> None:
        forks.stop([*self.running, *self.serving, *self.notifying, *self.tidying], UNWIND_S)


def fill(lane: list[BaseProcess], width: int, claim: Callable[[], tasks.Errand | None]) -> None:
    lane[:] = [process for process in lane if process.is_alive()]
    while len(lane) < width and (errand := claim()):
        lane.append(forks.start(partial(run_errand, errand)))


def run_errand(errand: Callable[[], None]) -> None:
    def unwind(*_: object) -> None:
        signal.signal(signal.SIGTERM, lambda *_: None)  # a second one would cut the unwinding short
        sys.exit()

    os.setpgrp()
    signal.signal(signal.SIGTERM, unwind)
    steward = multiprocessing.parent_process()
    assert steward
    horse.park_when_closed(steward.sentinel)
    try:
        errand()
    except Exception:
        logger.exception("A background task failed.")


def tidy() -> None:
    try:
        for line in pruning.prune():
            print(line, file=sys.stderr, flush=True)
    finally:
        backup.daily()


def takes_post(lock: IO[str]) -> bool:
    """lockf and not flock, which an errand would inherit and keep from the next steward."""
    try:
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def is_wanted() -> bool:
    with locks.open_lock(locks.STEWARD) as lock:
        return takes_post(lock)


def work() -> None:
    signals: list[bool] = []
    with on_stop(lambda: signals.append(True)), locks.open_lock(locks.STEWARD) as lock:
        if takes_post(lock):
            lock.truncate(0)
            print(os.getpid(), file=lock, flush=True)
            serve(lambda: bool(signals) or forks.is_orphan())


def serve(is_over: Callable[[], bool]) -> None:
    errands, vigil = Errands(), awake.SleepInhibitor()
    duties = [
        Duty(full_disk.manage_reserve),
        Duty(hosts.beat, hosts.BEAT_S),
        *map(Duty, tasks.EVERY_SECOND),
        Duty(errands.notify),
        Duty(errands.send),
        Duty(usage.Meter().sample, usage.SAMPLE_S),
        Duty(vigil.tend, AWAKE_EVERY_S),
        Duty(errands.tidy, CRAMPED_TIDY_EVERY_S / 4),
    ]
    rest_until = 0.0
    try:
        while not is_over():
            if schema.is_outdated():
                sys.exit(OUTDATED)
            if time.monotonic() >= rest_until or tasks.are_waiting():
                rest_until = time.monotonic() + EMPTY_TICK_S
                for duty in duties:
                    duty.attend()
            time.sleep(TICK_S)
    finally:
        errands.stop()
        vigil.release()
