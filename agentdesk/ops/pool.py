"""Workers and the steward, forked from one process. They share the SDK's memory, which would be 66 MB for each."""

import logging
import time
from collections.abc import Callable, Sequence
from multiprocessing.process import BaseProcess

from . import forks, horse, scheduler
from .child import OUTDATED

logger = logging.getLogger(__name__)

LOOK_EVERY_S = 0.5
RESTART_S = 1
STOP_S = horse.PARK_S + 1


def keep(workers: Sequence[Callable[[], None]], is_over: Callable[[], bool]) -> bool:
    """Keeps these running, and a steward unless the data folder has another. True if an upgrade ended it."""
    works = [*workers, scheduler.work]
    running: dict[int, BaseProcess] = {}
    try:
        while not is_over():
            for place, work in enumerate(works):
                if place not in running and (work is not scheduler.work or scheduler.is_wanted()):
                    running[place] = forks.start(work)
            time.sleep(LOOK_EVERY_S)
            dead = {place: process for place, process in running.items() if not process.is_alive()}
            if any(process.exitcode == OUTDATED for process in dead.values()):
                return True
            for place, process in dead.items():
                del running[place]
                if process.exitcode:
                    name = "Steward" if works[place] is scheduler.work else "Worker"
                    logger.error("%s %s exited with %s. Starting another.", name, process.pid, process.exitcode)
            if dead and not is_over():
                time.sleep(RESTART_S)
        return False
    finally:
        forks.stop(list(running.values()), STOP_S)
