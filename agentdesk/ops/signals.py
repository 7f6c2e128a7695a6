"""Handlers for the signals that ask a process to stop."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def on_stop(action: Callable[[], object]) -> Iterator[None]:
    """A hang-up that is ignored, as under nohup, stays ignored."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, lambda *_: action()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def stop_requests() -> Iterator[list[bool]]:
    """Gives a list that is empty until a signal comes. It is not an Event, since a handler may take no lock."""
    requests: list[bool] = []
    with on_stop(lambda: requests.append(True)):
        yield requests
