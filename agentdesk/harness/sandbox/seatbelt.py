"""Builds the Seatbelt profile that creates the sandbox on macOS. The last rule that matches decides."""

from collections.abc import Sequence
from pathlib import Path

from .config import Layout
from .darwin import PROGRAMS
from .view import View

ADVICE = "Seatbelt does not nest: start agentdesk from a plain terminal, or set `sandbox: off` in the spec."
BASE = Path(__file__).with_suffix(".sb").read_text()


def quote(path: Path) -> str:
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"') + '"'


def profile(layout: Layout, view: View, executor: Path, ports: Sequence[int], closed: set[int] | None = None) -> str:
    """Returns a profile that allows the host's loopback `ports` and, if `closed` is given, all ports not in it."""
    rules = [BASE]
    # Seatbelt prefers a rule that names an operation to a wildcard, so all of these use the same wildcards.
    rules += [f"({'allow' if shown else 'deny'} file-read* (subpath {quote(path)}))" for path, shown in view.layers()]
    # Python lists the folder above a package to find it.
    rules.append(f"(allow file-read* (subpath {quote(executor)}) (literal {quote(executor.parent)}))")
    rules.append(f"(allow file-read* (subpath {quote(PROGRAMS)}))")
    for place in layout.places:
        folder = f"(subpath {quote(place.outside)})"
        rules.append(f"(allow file-read* {folder})")
        if place.writable:
            rules.append(f"(allow file-write* {folder})")
            rules.append(f"(allow network-bind network-inbound (local unix-socket {folder}))")
            rules.append(f"(allow network-outbound (remote unix-socket {folder}))")
    rules += [f"(deny file-write-unlink (literal {quote(place.outside)}))" for place in layout.places]
    rules.append(f"(deny file-write* (subpath {quote(layout.workspace.outside / '.git')}))")
    if closed is not None:  # so that a test can reach a server that it starts
        rules.append('(allow network-outbound (remote tcp "localhost:*"))')
        rules += [f'(deny network-outbound (remote tcp "localhost:{port}"))' for port in sorted(closed - {*ports})]
    rules += [f'(allow network-outbound (remote ip "localhost:{port}"))' for port in ports]
    rules += [f"(allow network-outbound (remote unix-socket (literal {quote(path)})))" for path in sorted(view.sockets)]
    return "\n".join(rules)


def command(layout: Layout, view: View, executor: Path, ports: Sequence[int], closed: set[int] | None) -> list[str]:
    return ["/usr/bin/sandbox-exec", "-p", profile(layout, view, executor, ports, closed)]
