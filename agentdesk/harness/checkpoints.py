"""Commits the work while the model is thinking, so that it costs the turn nothing, and pushes it for other hosts."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from . import events as ev
from .desk import Desk
from .errors import Problem

logger = logging.getLogger(__name__)

# A model that answers faster than a commit takes would only be held up by one after every turn.
QUICK_REPLY_S = 0.1
THEN_EVERY_S = 3
UNPUSHED = "unpushed"
PUSH_EVERY_S = 1
PUSH_AGAIN_S = 30  # after a failure
LAST_PUSH_S = 3  # a worker that is told to stop has only a little longer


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


@contextmanager
def pushed(desk: Desk) -> Iterator[None]:
    """Nothing waits for a push. Checkpoints that are made during one go out together in the next."""
    over = threading.Event()
    thread = threading.Thread(target=keep_pushing, args=(desk, over), daemon=True)
    if desk.order.journey:
        thread.start()
    try:
        yield
    finally:
        over.set()
        if thread.is_alive():
            thread.join(PUSH_EVERY_S)  # or a push that is nearly done would bring back a ref that was withdrawn


def keep_pushing(desk: Desk, over: threading.Event) -> None:
    journey = desk.order.journey
    assert journey
    out, rest = "", PUSH_EVERY_S
    while not over.wait(rest):
        rest = PUSH_EVERY_S
        try:
            if (commit := desk.state.checkpoint) != out and desk.is_ready and journey.has_company():
                journey.relay.push(desk.base, commit)
                out = commit
        except Exception as error:  # of git or of the database: neither may end the pushing
            rest = PUSH_AGAIN_S
            desk.order.release()
            if UNPUSHED not in desk.state.alerts and not over.is_set():
                text = f"A checkpoint could not be pushed, so its work is lost if this host is: {error}"
                desk.log.add(ev.Alerted(UNPUSHED, text, key=UNPUSHED))
    desk.order.release()


def hand_over(desk: Desk, last: ev.Ended | ev.Parked) -> None:
    """Work that is on no branch may be wanted next on another host."""
    journey = desk.order.journey
    if journey and not is_delivered(last) and desk.is_ready and journey.has_company():
        if desk.touched:
            take(desk)
        with only_logged(desk):
            journey.relay.push(desk.base, desk.state.checkpoint or desk.base, LAST_PUSH_S)


def withdraw(desk: Desk, last: ev.Ended | ev.Parked) -> None:
    """The branch holds the work now."""
    if (journey := desk.order.journey) and is_delivered(last) and journey.has_company():
        with only_logged(desk):
            journey.relay.withdraw()


def is_delivered(last: ev.Ended | ev.Parked) -> bool:
    return isinstance(last, ev.Ended) and bool(last.branch)


@contextmanager
def only_logged(desk: Desk) -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        logger.warning("Run %s could not update its checkpoints at the remote: %s", desk.order.name, problem)
