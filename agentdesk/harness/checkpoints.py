"""Commits the work while the model is thinking, so that it costs the turn nothing."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from .desk import Desk
from .errors import Problem

logger = logging.getLogger(__name__)

# A model that answers faster than a commit takes would only be held up by one after every turn.
QUICK_REPLY_S = 0.1
THEN_EVERY_S = 3


@contextmanager
def meanwhile(desk: Desk) -> Iterator[None]:
    """It is done before the block ends, so that no tool runs while the files are read."""
    began = time.monotonic()
    due = desk.thought_for > QUICK_REPLY_S or began - desk.checkpointed_at > THEN_EVERY_S
    thread = threading.Thread(target=take, args=(desk,)) if desk.touched and due else None
    if thread:
        _ = desk.clone  # opened by the thread that outlives it
        thread.start()
    try:
        yield
    finally:
        desk.thought_for = time.monotonic() - began
        if thread:
            try:
                if thread.is_alive():
                    desk.log.save()  # a reply that is paid for does not wait
            finally:
                thread.join()


def take(desk: Desk) -> None:
    try:
        desk.checkpoint()
    except (Problem, OSError) as error:  # the ending commits again, and reports it
        logger.warning("Run %s has no checkpoint for this turn: %s", desk.order.name, error)
