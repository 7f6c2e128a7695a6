"""The dashboard's addresses: the one that `serve` listens on, and the one that other devices reach it by."""

import ipaddress
import re
import socket
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from django.conf import settings

from agentdesk.harness.errors import UserError
from agentdesk.paths import read_private, write_private

LOOPBACK_FOR = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}  # a wildcard is no address to open
DEFAULT_PORTS = {"http": 80, "https": 443}
HOST = re.compile(r"[a-z0-9][a-z0-9.-]{0,252}|[0-9a-f:]+")
TAILNET = ipaddress.ip_network("100.64.0.0/10")


def file(name: str) -> Path:
    return settings.HOME / "private" / name


def origin(scheme: str, host: str, port: int | None) -> str:
    """Writes an origin as a browser does."""
    host = f"[{host}]" if ":" in host else host
    return f"{scheme}://{host}" if port in (None, DEFAULT_PORTS[scheme]) else f"{scheme}://{host}:{port}"


def listen_on(host: str, port: int) -> str:
    """Records where `serve` listens, and returns the address for a browser on this machine."""
    local = origin("http", LOOPBACK_FOR.get(host, host), port)
    outward = network_address() if host in LOOPBACK_FOR else ""
    write_private(file("address"), origin("http", outward, port) if outward else local)
    return local


def network_address() -> str:
    """Guesses which of this machine's IPv4 addresses other devices can reach. It prefers the tailnet's."""
    up = {name for name, state in psutil.net_if_stats().items() if state.isup}
    entries = [entry for name, found in psutil.net_if_addrs().items() if name in up for entry in found]
    addresses = [ipaddress.ip_address(entry.address) for entry in entries if entry.family == socket.AF_INET]
    usable = [one for one in addresses if not (one.is_loopback or one.is_link_local)]
    return str(min(usable, key=lambda one: one not in TAILNET, default=""))


def external() -> str:
    return read_private(file("external-address"))


def best() -> str:
    """Returns the address for links that leave this machine. It is empty before the first `serve`."""
    return external() or read_private(file("address"))


def remember(typed: str) -> None:
    if (typed := typed.strip()).lower() in ("", "none"):
        file("external-address").unlink(missing_ok=True)
        return
    try:
        parts = urlsplit(typed)
        extras = parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc
        if parts.scheme not in DEFAULT_PORTS or extras or not HOST.fullmatch(host := parts.hostname or ""):
            raise ValueError
        found = origin(parts.scheme, host.removesuffix("."), parts.port)
    except ValueError:
        raise UserError("Give the address with no path, such as https://agentdesk.example.ts.net, or none.") from None
    write_private(file("external-address"), found)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or "localhost"
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
