"""`agentdesk worker`: the workers for runs and the scheduler, forked from one process to share the SDK's memory."""

import gc
import sys
import time
from importlib import import_module

from django.conf import settings

from agentdesk.harness.model import price

from . import forks, horse, redis_server, restarts, scheduler, worker
from .child import log_to_stderr, say
from .signals import stop_requests

PRELOADED = ("runs.execution.jobs", "agentdesk.harness.model.client")
CHECK_EVERY_S = 0.5
STOP_S = horse.STOP_S + 1


def work(count: int = 1) -> None:
    """Keeps that many workers running, and a scheduler unless the data folder already has one."""
    log_to_stderr()
    if forks.can_fork():
        preload()
    redis_server.require_answer()
    processes = [
        *worker.supervised(settings.QUEUE, count),
        forks.Fork("Scheduler", scheduler.work, scheduler.is_wanted),
    ]
    is_outdated = False
    with stop_requests() as stops:
        try:
            while not (stops or (is_outdated := restarts.check_all(processes))):
                time.sleep(CHECK_EVERY_S)
        finally:
            restarts.stop_all(processes, STOP_S)
    if is_outdated:
        say("agentdesk was upgraded, so this worker requeued its runs and stopped. Start the new version.")
        sys.exit(restarts.OUTDATED)


def preload() -> None:
    """Loads what each work horse would otherwise spend two seconds on before its first request."""
    for name in PRELOADED:
        import_module(name)
    price(settings.MODEL)
    gc.freeze()  # or each horse's collector would write to, and so copy, every page
