"""Runs a function in a thread for as long as a block lasts."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def in_background(function: Callable[[threading.Event], None]) -> Iterator[None]:
    """The function must return once its event is set, which happens when the block ends."""
    done = threading.Event()
    thread = threading.Thread(target=function, args=(done,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
