"""Gives a sandbox on macOS its own temp folder and proxy port, which Linux gets from namespaces."""

import re
import socket
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from agentdesk.harness.errors import UserError

PROGRAMS = Path(__file__).resolve().with_name("darwin-bin")
NETSTAT = ["/usr/sbin/netstat", "-an", "-p", "tcp"]
NETSTAT_S = 10
LISTENING = re.compile(r"^tcp\w*\s+\d+\s+\d+\s+\S+\.(\d+)\s+\S+\s+LISTEN\b", re.MULTILINE)
# Every sandbox is denied all of these but its own, so that none can use the proxy of a run that starts later.
PROXY_PORTS = range(47_600, 47_728)


def temp_settings(tmp: Path, env: Mapping[str, str], cleanup: ExitStack) -> dict[str, str]:
    """Points TMPDIR at a short link, since a unix socket's path is limited to 104 bytes."""
    link = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="agentdesk-", dir="/tmp")), "t")
    link.symlink_to(tmp)
    return {
        "TMPDIR": str(link),
        # These would use the user's own temp folder, whatever TMPDIR says: mktemp, zsh, and Apple's git and compilers.
        "PATH": f"{PROGRAMS}:{env['PATH']}",
        "TMPPREFIX": f"{link}/zsh",
        "xcrun_db": f"{link}/xcrun_db",
        "CLANG_MODULE_CACHE_PATH": f"{link}/clang",
    }


def proxy_listener() -> socket.socket:
    for port in PROXY_PORTS:
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", port))
    raise UserError(f"The sandbox's proxy needs a free port from {PROXY_PORTS[0]} to {PROXY_PORTS[-1]}. Free one.")


def closed_ports(proxy_port: int) -> set[int] | None:
    """Returns the loopback ports of the host's servers and of all proxies, or None if they cannot be listed."""
    try:
        listing = subprocess.run(NETSTAT, capture_output=True, timeout=NETSTAT_S, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    ports = set(map(int, LISTENING.findall(listing.decode(errors="replace"))))
    return ports | set(PROXY_PORTS) if proxy_port in ports else None  # a listing that lacks ours may lack others
