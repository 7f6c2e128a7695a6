"""Lets a run move between hosts: pushes its checkpoints to the remote, and fetches them on another host."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from agentdesk.harness import events as ev
from agentdesk.harness.errors import UserError

from . import checkpoints
from .cancellation import Cancelled, Suspend
from .inbox import Inbox
from .workspace import Workspace

logger = logging.getLogger(__name__)

MOVED = "The run moved to another machine, and goes on from the newest checkpoint that reached it. {}See `git diff`."
LOST = "Later checkpoints ({}) did not, so edits that you remember making are missing: check each, and redo it. "
FETCH_AGAIN_S = 60
UNPUSHED = "unpushed"
PUSH_EVERY_S = 1
PUSH_AGAIN_S = 30  # after a failure
LAST_PUSH_S = 3  # a worker that is told to stop has only a little longer


def arrive(workspace: Workspace, inbox: Inbox) -> None:
    """Takes up a run that another host has worked on. Restoring a checkpoint outdates every host's workspace."""
    if not (transfer := workspace.config.transfer) or not workspace.progress.base:
        return
    relay, commits = transfer.relay, transfer.arriving
    if commits:
        workspace.ready_mark.unlink(missing_ok=True)  # first, so that not even a failure delivers stale files
    try:
        relay.obtain(workspace.base, commits[0] if commits else workspace.head)
    except UserError as problem:
        if inbox.is_cancelled():
            raise Cancelled from problem
        why = f"Its work cannot be fetched to this host: {problem}. It tries again in a minute."
        raise Suspend(ev.RunSuspended("paused", why, time.time() + FETCH_AGAIN_S)) from problem
    if not relay.has(workspace.base):
        raise UserError(f"Its base, {workspace.base[:8]}, is no longer at the project's remote. Run it again.")
    if not commits or (workspace.config.seed and not workspace.progress.rewinds):
        return
    lost, commit = next((place, commit) for place, commit in enumerate(commits) if relay.has(commit))
    state = workspace.log.state
    conversation = state.agents.conversations[ev.MAIN]
    if lost and isinstance(conversation.last, ev.Stopped) and not state.ended:  # it stopped on work that is gone
        workspace.log.add(ev.Continued())
    workspace.log.add(ev.CheckpointRestored(workspace.store.keep(commit), by_user=False))
    if conversation.opened:
        workspace.log.add(
            ev.Message(MOVED.format(LOST.format(lost) if lost else "Any edit made after it is missing. "))
        )
    workspace.log.save()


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
            checkpoints.take(workspace)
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
