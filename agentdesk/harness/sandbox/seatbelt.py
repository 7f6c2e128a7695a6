"""The jail on macOS. In a profile, the last rule that matches decides."""

from collections.abc import Iterable
from pathlib import Path

from .view import View
from .walls import Layout

ADVICE = "Seatbelt does not nest: start agentdesk from a plain terminal, or set `sandbox: off` in the spec."
BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty file-read-metadata)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.trustd.agent"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "localhost:*"))"""


def quote(path: Path) -> str:
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"') + '"'


def profile(layout: Layout, view: View, executor: Path, ports: Iterable[int]) -> str:
    """The loopback is the host's own, so only `ports` of it can be reached."""
    rules = [BASE]
    # Seatbelt prefers a rule that names an operation to a wildcard, so all of these use the same wildcards.
    rules += [f"({'allow' if shown else 'deny'} file-read* (subpath {quote(path)}))" for path, shown in view.layers()]
    # Python lists the folder above a package to find it.
    rules.append(f"(allow file-read* (subpath {quote(executor)}) (literal {quote(executor.parent)}))")
    for place in layout.places:
        folder = f"(subpath {quote(place.outside)})"
        rules.append(f"(allow file-read* {folder})")
        if place.writable:
            rules.append(f"(allow file-write* {folder})")
            rules.append(f"(allow network-bind network-inbound (local unix-socket {folder}))")
            rules.append(f"(allow network-outbound (remote unix-socket {folder}))")
    rules += [f"(deny file-write-unlink (literal {quote(place.outside)}))" for place in layout.places]
    rules.append(f"(deny file-write* (subpath {quote(layout.workspace.outside / '.git')}))")
    rules += [f'(allow network-outbound (remote ip "localhost:{port}"))' for port in ports]
    rules += [f"(allow network-outbound (remote unix-socket (literal {quote(path)})))" for path in sorted(view.sockets)]
    return "\n".join(rules)


def command(layout: Layout, view: View, executor: Path, ports: Iterable[int]) -> list[str]:
    return ["/usr/bin/sandbox-exec", "-p", profile(layout, view, executor, ports)]
