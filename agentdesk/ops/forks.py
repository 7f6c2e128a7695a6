"""Calling a function in a child process: forked, so that it shares our memory, wherever that is safe."""

import multiprocessing
import os
import pickle
import time
from collections.abc import Callable, Sequence
from multiprocessing.process import BaseProcess

import django
from django.db import connections

from . import horse
from .child import log_to_stderr


def start(work: Callable[[], object]) -> BaseProcess:
    connections.close_all()  # a connection must not cross a fork
    process: BaseProcess
    if horse.FORKS:
        process = multiprocessing.get_context("fork").Process(target=work)
    else:
        process = multiprocessing.get_context("spawn").Process(target=revive, args=(pickle.dumps(work),))
    process.start()
    return process


def revive(pickled: bytes) -> None:
    django.setup()  # before the function's module is imported
    log_to_stderr()
    pickle.loads(pickled)()


def is_orphan() -> bool:
    parent = multiprocessing.parent_process()
    return parent is not None and parent.pid != os.getppid()


def stop(processes: Sequence[BaseProcess], patience_s: float) -> None:
    deadline = time.monotonic() + patience_s
    for process in processes:
        process.terminate()
    for process in processes:
        process.join(max(0, deadline - time.monotonic()))
        process.kill()
        process.join()
