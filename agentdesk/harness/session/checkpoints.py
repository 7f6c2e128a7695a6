"""Commits the work while the model is thinking, so that a checkpoint adds no time to the turn."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from agentdesk.harness.errors import UserError

from .workspace import Workspace

logger = logging.getLogger(__name__)

# A model that answers faster than a commit takes would only be held up by one after every turn.
QUICK_REPLY_S = 0.1
THEN_EVERY_S = 3


@contextmanager
def in_background(workspace: Workspace) -> Iterator[None]:
    """Takes a checkpoint during the block, and waits for it at the end so that no tool changes files meanwhile."""
    began = time.monotonic()
    due = workspace.thought_for > QUICK_REPLY_S or began - workspace.checkpointed_at > THEN_EVERY_S
    thread = threading.Thread(target=take, args=(workspace,)) if workspace.touched and due else None
    if thread:
        workspace.open_clone()  # in the thread that outlives it
        thread.start()
    try:
        yield
    finally:
        workspace.thought_for = time.monotonic() - began
        if thread:
            try:
                if thread.is_alive():
                    workspace.log.save()  # a reply that is paid for does not wait
            finally:
                thread.join()


def take(workspace: Workspace) -> None:
    try:
        workspace.checkpoint()
    except (UserError, OSError) as error:  # the ending commits again, and reports it
        logger.warning("Run %s has no checkpoint for this turn: %s", workspace.config.name, error)
