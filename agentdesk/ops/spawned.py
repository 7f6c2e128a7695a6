"""The entry point of a work horse that was spawned and not forked."""

import sys

import django
from rq.executions import Execution


def main(queue: str, name: str, job_id: str, execution_id: str) -> None:
    django.setup()  # before any model is imported
    from . import horse
    from .worker import make_worker

    horse.stop_when_closed(sys.stdin.fileno())
    worker = make_worker(queue, name)
    job = worker.job_class.fetch(job_id, worker.connection, worker.serializer)
    worker.perform_job(job, worker.queues[0], Execution.fetch(execution_id, job_id, worker.connection))


if __name__ == "__main__":
    main(*sys.argv[1:])
