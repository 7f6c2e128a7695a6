"""Checks that the sandbox isolates commands on this machine."""

import os
import shlex
import socket
import tempfile
from pathlib import Path

from agentdesk.harness.errors import UserError

from .config import MACOS, SandboxConfig
from .network import Network
from .restarts import restarting
from .sandbox import Sandbox

SECONDS = 20


def probe() -> None:
    """Tests a real sandbox against temporary files and a local listener. Raises UserError if isolation fails."""
    restarting(_probe)


def _probe() -> None:
    with tempfile.TemporaryDirectory(prefix="agentdesk-") as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        root = Path(folder).resolve()
        workspace, sentinel = root / "workspace", root / "sentinel"
        (workspace / ".git").mkdir(parents=True)
        sentinel.write_text("untouched")
        beside = shlex.quote(str(sentinel))
        with Sandbox(SandboxConfig(workspace, root / "scratch", os.defpath), Network()) as sandbox:

            def works(command: str) -> bool:
                return sandbox.run(command, timeout=SECONDS).exit_code == 0

            works(f"echo >made; echo >>{beside}; echo >.git/made")
            faults = {
                "cannot write its workspace": not (workspace / "made").exists(),
                "can write outside its workspace": sentinel.read_text() != "untouched",
                "can read outside its workspace": works(f"grep -q untouched {beside}"),
                "can write .git": (workspace / ".git/made").exists() or works("mv .git moved"),
                "can reach this machine's ports": works(f"echo >/dev/tcp/127.0.0.1/{listener.getsockname()[1]}"),
            }
    if found := [fault for fault, present in faults.items() if present]:
        fix = "Run agentdesk in a Linux virtual machine" if MACOS else "Reinstall bubblewrap from your distribution"
        raise UserError(f"The sandbox {' and '.join(found)}. {fix}, then run `agentdesk doctor` again.")
