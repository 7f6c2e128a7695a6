"""The scheduler. Each data folder has one, which calls the periodic tasks and supervises the background workers."""

import fcntl
import logging
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

from django.conf import settings
from django.db import connections

from runs import tasks
from runs.maintenance import locks, schema

from . import awake, forks, restarts, worker
from .signals import stop_requests

logger = logging.getLogger(__name__)

TICK_S = 1
IDLE_TICK_S = 5  # how often the periodic tasks are called while nothing is waiting
STOP_S = 4
AWAKE_EVERY_S = 3
LOG_EVERY_S = 60


@dataclass
class Periodic:
    """A function that is called at an interval. Its failure stops no other, and is logged once a minute."""

    function: Callable[[], object]
    every_s: float
    due: float = 0
    quiet_until: float = 0

    def call_if_due(self) -> None:
        if (now := time.monotonic()) < self.due:
            return
        self.due = now + self.every_s
        try:
            self.function()
        except Exception:
            connections.close_all()
            if now >= self.quiet_until:
                self.quiet_until = now + LOG_EVERY_S
                logger.exception("A periodic task failed, and will be tried again.")


def try_lock(lock: IO[str]) -> bool:
    """Uses lockf, since a child process would inherit a flock and keep it from the next scheduler."""
    try:
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def is_wanted() -> bool:
    with locks.open_lock(locks.SCHEDULER) as lock:
        return try_lock(lock)


def work() -> None:
    with stop_requests() as stops, locks.open_lock(locks.SCHEDULER) as lock:
        if try_lock(lock):
            lock.truncate(0)
            print(os.getpid(), file=lock, flush=True)
            serve(lambda: bool(stops) or forks.is_orphan())


def serve(should_stop: Callable[[], bool]) -> None:
    workers = [one for queue, count in settings.TASK_WORKERS.items() for one in worker.supervised(queue, count)]
    inhibitor = awake.SleepInhibitor()
    periodic = [Periodic(*entry) for entry in (*tasks.periodic(), (inhibitor.update, AWAKE_EVERY_S))]
    idle_until = 0.0
    try:
        while not should_stop():
            if schema.is_outdated() or restarts.check_all(workers):
                sys.exit(restarts.OUTDATED)
            if time.monotonic() >= idle_until or tasks.are_waiting():
                idle_until = time.monotonic() + IDLE_TICK_S
                for task in periodic:
                    task.call_if_due()
            time.sleep(TICK_S)
    finally:
        restarts.stop_all(workers, STOP_S)
        inhibitor.release()
