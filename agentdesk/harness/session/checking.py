"""Gives the `verify` package what it needs from a run: a checker, and sandboxes on fresh checkouts."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from agentdesk.harness.sandbox import Sandbox
from agentdesk.harness.sandbox.folders import remove
from agentdesk.harness.verify.checks import NO_BASELINE, Checker

from .workspace import Workspace

REMOVAL_S = 1  # how long to wait for a checkout to be removed


def checker(workspace: Workspace) -> Checker:
    """Returns a checker for the run as it stands now."""
    state = workspace.log.state
    return Checker(
        workspace.config.spec,
        state.verification.baseline or NO_BASELINE,
        mask=workspace.config.secrets.mask,
        decisions=state.permissions.approvals,
        timeouts=state.verification.gate_timeouts,
        raise_if_interrupted=workspace.sandboxes.cancellation.safe_point,
    )


@contextmanager
def fresh_sandbox(workspace: Workspace, name: str, commit: str) -> Iterator[Sandbox]:
    """Checks the commit out in a folder of the run, and removes it afterwards."""
    folder = workspace.config.folder / name
    discard(folder)  # A crash may have left one.
    with ExitStack() as stack:
        stack.callback(discard, folder)
        clone = stack.enter_context(workspace.make_clone(folder, commit))
        workspace.downloads.lend(folder / "scratch")
        yield stack.enter_context(workspace.sandboxes.open(clone.work, folder / "scratch"))


def discard(folder: Path) -> None:
    """Frees the folder's name at once. Removing a huge checkout can take a minute, so a thread finishes that."""

    def remove_renamed() -> None:
        with suppress(OSError):  # Whatever stays is removed later, with the run's folder.
            remove(renamed)

    if folder.exists():
        renamed = folder.rename(folder.with_name(f"spent-{secrets.token_hex(4)}"))
        thread = threading.Thread(target=remove_renamed, daemon=False)
        thread.start()
        thread.join(REMOVAL_S)
