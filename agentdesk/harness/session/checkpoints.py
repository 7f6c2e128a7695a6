"""Commits the work while the model is thinking, so that it costs the turn nothing, and pushes it for other hosts."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from agentdesk.harness import events as ev
from agentdesk.harness.errors import UserError

from .workspace import Workspace

logger = logging.getLogger(__name__)

# A model that answers faster than a commit takes would only be held up by one after every turn.
QUICK_REPLY_S = 0.1
THEN_EVERY_S = 3
UNPUSHED = "unpushed"
PUSH_EVERY_S = 1
PUSH_AGAIN_S = 30  # after a failure
LAST_PUSH_S = 3  # a worker that is told to stop has only a little longer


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


@contextmanager
def pushed(workspace: Workspace) -> Iterator[None]:
    """Pushes checkpoints in the background during the block. Those made during one push go out with the next."""
    over = threading.Event()
    thread = threading.Thread(target=keep_pushing, args=(workspace, over), daemon=True)
    if workspace.config.transfer:
        thread.start()
    try:
        yield
    finally:
        over.set()
        if thread.is_alive():
            thread.join(PUSH_EVERY_S)  # or a push that is nearly done would bring back a ref that was withdrawn


def keep_pushing(workspace: Workspace, over: threading.Event) -> None:
    transfer = workspace.config.transfer
    assert transfer
    out, rest = "", PUSH_EVERY_S
    while not over.wait(rest):
        rest = PUSH_EVERY_S
        try:
            if (commit := workspace.progress.checkpoint) != out and workspace.is_ready and transfer.has_company():
                transfer.relay.push(workspace.base, commit)
                out = commit
        except Exception as error:  # of git or of the database: neither may end the pushing
            rest = PUSH_AGAIN_S
            workspace.config.release()
            if UNPUSHED not in workspace.log.state.dialogue.alerts and not over.is_set():
                text = f"A checkpoint could not be pushed, so its work is lost if this host is: {error}"
                workspace.log.add(ev.Alert(UNPUSHED, text, key=UNPUSHED))
    workspace.config.release()


def hand_over(workspace: Workspace, last: ev.RunEnded | ev.RunSuspended) -> None:
    """Pushes work that is on no branch, since another host may go on with it."""
    transfer = workspace.config.transfer
    if transfer and not is_delivered(last) and workspace.is_ready and transfer.has_company():
        if workspace.touched:
            take(workspace)
        with only_logged(workspace):
            transfer.relay.push(workspace.base, workspace.head, LAST_PUSH_S)


def withdraw(workspace: Workspace, last: ev.RunEnded | ev.RunSuspended) -> None:
    """Removes the pushed checkpoints once the branch holds the work."""
    if (transfer := workspace.config.transfer) and is_delivered(last) and transfer.has_company():
        with only_logged(workspace):
            transfer.relay.withdraw()


def is_delivered(last: ev.RunEnded | ev.RunSuspended) -> bool:
    return isinstance(last, ev.RunEnded) and bool(last.branch)


@contextmanager
def only_logged(workspace: Workspace) -> Iterator[None]:
    try:
        yield
    except UserError as problem:
        logger.warning("Run %s could not update its checkpoints at the remote: %s", workspace.config.name, problem)
