"""An RQ worker that looks for due runs while idle, outlives Redis, and parks its run when told to stop."""

import gc
import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from resource import struct_rusage
from typing import Any

import django_rq
import rq
from django.conf import settings
from django.db import DatabaseError, connections
from redis import RedisError
from redis.client import Pipeline
from rq.exceptions import DequeueTimeout, InvalidJobOperation
from rq.executions import Execution
from rq.job import Job
from rq.registry import StartedJobRegistry
from rq.serializers import JSONSerializer
from rq.worker import WorkerStatus

from agentdesk.harness.model import price
from runs.maintenance import schema
from runs.queue import crashes, dispatch
from runs.queue.heartbeats import ALIVE_KEY, ALIVE_S, BEAT_S, beat

from . import forks, horse, pool, redis_server
from .child import OUTDATED, log_to_stderr, say
from .signals import on_stop

logger = logging.getLogger(__name__)

PRELOADED = ("runs.execution.jobs", "agentdesk.harness.model.client")
WORKER_TTL_S = 30  # RQ derives its socket timeout from this
LOOK_EVERY_S = 15  # the steward looks every second; this is for when it cannot
RECONNECT_S = 0.5
SHORTEST_JOB_S = 0.25  # so that a job that fails at once is not retried in a tight loop


class Shift:
    """The life of the worker process. Its end, by a signal or by kill -9, closes a pipe that every horse watches."""

    def __init__(self) -> None:
        self.watched, held = os.pipe()
        self.held = os.fdopen(held, "wb", buffering=0)
        self.outdated = False

    @property
    def over(self) -> bool:
        return self.held.closed

    def end(self) -> None:
        self.held.close()

    def goes_on(self) -> bool:
        """Ends it after an upgrade, or if the pool's parent is gone."""
        self.outdated = self.outdated or schema.is_outdated()
        if self.outdated or forks.is_orphan():
            self.end()
        return not self.over


def report_death(pid: int, how: str) -> None:
    """For a horse that could not say so itself, as runs.jobs does after an exception."""
    try:
        crashes.died(pid, how)
    except DatabaseError as error:  # its lease runs out instead
        logger.error("Cannot free the run of work horse %s: %s", pid, error)


def cause_of_death(status: int) -> str:
    if (code := os.waitstatus_to_exitcode(status)) > 0:
        return f"exit code {code}"
    return f"signal {-code} ({signal.strsignal(-code)})"


class Worker(rq.Worker):
    shift: Shift
    death: tuple[int, str] | None = None

    def _install_signal_handlers(self) -> None:
        """RQ's would wait for the job, which may take hours."""

    def subscribe(self) -> None:
        """Cancels come through the database, and a process without threads is safe to fork."""

    def dequeue_job_and_maintain_ttl(self, *_: Any, **__: Any) -> tuple[Job, rq.Queue] | None:
        """None ends this worker. `work` registers a new one if Redis was only emptied or away."""
        with suppress(RedisError):
            self.set_state(WorkerStatus.IDLE)
            look_at = 0.0
            while self.shift.goes_on() and self.connection.sismember(self.redis_workers_keys, self.key):
                self.heartbeat()
                if time.monotonic() >= look_at:
                    look_at = time.monotonic() + LOOK_EVERY_S
                    look_for_runs()
                with suppress(DequeueTimeout):
                    return self.queue_class.dequeue_any(
                        self.queues, BEAT_S, self.connection, job_class=self.job_class, serializer=self.serializer
                    )
        return None

    def heartbeat(self, timeout: int | None = None, pipeline: Pipeline | None = None) -> None:
        batch = self.connection.pipeline(transaction=False) if pipeline is None else pipeline
        super().heartbeat(timeout, batch)
        batch.set(ALIVE_KEY, self.name, ex=ALIVE_S)
        if self.pid == os.getpid():  # a horse beats too, and is no worker
            batch.set(*beat(self.horse_pid), ex=ALIVE_S)
        if pipeline is None:
            with suppress(RedisError):
                batch.execute()

    def maintain_heartbeats(self, job: Job, execution: Execution) -> None:
        self.shift.goes_on()
        with suppress(RedisError):  # the run needs no Redis
            super().maintain_heartbeats(job, execution)

    def handle_job_success(
        self, job: Job, queue: rq.Queue, started_job_registry: StartedJobRegistry, execution: Execution
    ) -> None:
        try:
            super().handle_job_success(job, queue, started_job_registry, execution)
        except InvalidJobOperation:  # Redis was emptied under the job, and RQ's heartbeat wrote a stub of it back
            self.connection.delete(job.key)

    def wait_for_horse(self) -> tuple[int | None, int | None, struct_rusage | None]:
        """It only takes note, since RQ's alarm may cut it short."""
        pid, status, usage = super().wait_for_horse()
        self.death = (pid, cause_of_death(status)) if pid and status else None
        return pid, status, usage

    def execute_job(self, job: Job, queue: rq.Queue) -> None:
        if not self.shift.goes_on():  # the run is still due, so it is offered again
            return
        started = time.monotonic()
        connections.close_all()  # a connection must not cross a fork
        try:
            super().execute_job(job, queue)
        except RedisError:
            self._stop_requested = True
        if self.death:
            report_death(*self.death)
            self.death = None
        self._stop_requested |= self.shift.over
        time.sleep(max(0, started + SHORTEST_JOB_S - time.monotonic()))

    def fork_work_horse(self, job: Job, queue: rq.Queue) -> None:
        if horse.FORKS:
            super().fork_work_horse(job, queue)
        else:
            assert self.execution
            self._horse_pid = horse.spawn(self.shift.watched, self.name, job.id, self.execution.id)

    def setup_work_horse_signals(self) -> None:
        super().setup_work_horse_signals()  # type: ignore[no-untyped-call]
        self.shift.end()  # this is the horse's own copy
        horse.park_when_closed(self.shift.watched)


def make_worker(name: str | None = None) -> Worker:
    worker = django_rq.get_worker(
        dispatch.QUEUE,
        name=name,
        worker_class=Worker,
        serializer=JSONSerializer,
        worker_ttl=WORKER_TTL_S,
        job_monitoring_interval=BEAT_S,
    )
    assert isinstance(worker, Worker)
    return worker


def look_for_runs() -> None:
    try:
        dispatch.dispatch()
    except DatabaseError as error:
        logger.error("Cannot look for runs: %s", error)
        connections.close_all()


def preload() -> None:
    """What a horse would otherwise spend two seconds on before its first request."""
    for name in PRELOADED:
        import_module(name)
    price(settings.MODEL)
    gc.freeze()  # or each horse's collector would write to, and so copy, every page


def work(count: int = 1) -> None:
    """That many workers and a steward. Where forking is unsafe, this process is the one worker."""
    log_to_stderr()
    if horse.FORKS:
        preload()
    redis_server.require_answer()
    if work_forked(count) if horse.FORKS else work_here():
        say("agentdesk was upgraded, so this worker parked its runs and stopped. Start it again from the new version.")
        sys.exit(OUTDATED)


def work_forked(count: int) -> bool:
    signals: list[bool] = []
    with on_stop(lambda: signals.append(True)):
        return pool.keep([work_until_stopped] * count, lambda: bool(signals))


def work_here() -> bool:
    shift = Shift()
    keeper = threading.Thread(target=pool.keep, args=((), lambda: shift.over))
    with on_stop(shift.end):
        keeper.start()
        try:
            work_through(shift)
        finally:
            shift.end()
            keeper.join()
    return shift.outdated


def work_until_stopped() -> None:
    shift = Shift()
    with on_stop(shift.end):
        work_through(shift)
    sys.exit(OUTDATED if shift.outdated else 0)


def work_through(shift: Shift) -> None:
    complained = False
    while shift.goes_on():
        try:
            worker = make_worker()
            worker.shift, complained = shift, False
            worker.work(logging_level="INFO")
        except RedisError as error:
            if not (complained or shift.over):
                logger.warning("Waiting for Redis: %s", error)
            complained = True
        if not shift.over:
            time.sleep(RECONNECT_S)
