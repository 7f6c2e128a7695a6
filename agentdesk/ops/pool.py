"""Several workers forked from one process. They share the SDK's memory, which would be 66 MB for each."""

import logging
import multiprocessing
import time
from collections.abc import Callable
from multiprocessing.process import BaseProcess

from django.db import connections

from .signals import on_stop

logger = logging.getLogger(__name__)

LOOK_EVERY_S = 0.25
RESTART_S = 1


def keep_forked(count: int, work: Callable[[], None]) -> None:
    """Until a signal comes. For use under `serve`, which ends the workers if this process is killed."""
    connections.close_all()
    signals: list[bool] = []
    workers: list[BaseProcess] = []
    with on_stop(lambda: signals.append(True)):
        while not signals:
            if dead := [worker for worker in workers if not worker.is_alive()]:
                for worker in dead:
                    logger.error("Worker %s exited with %s. Starting another.", worker.pid, worker.exitcode)
                    workers.remove(worker)
                time.sleep(RESTART_S)
            elif len(workers) < count:
                workers.append(multiprocessing.get_context("fork").Process(target=work))
                workers[-1].start()
            else:
                time.sleep(LOOK_EVERY_S)
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.join()
