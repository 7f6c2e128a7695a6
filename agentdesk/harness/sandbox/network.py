"""The proxy's allowlist, and its record of the hosts that were used or refused."""

import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from agentdesk.harness.errors import UserError

# A list rather than `is_global`: fake-IP VPNs and caches answer with the documentation and benchmarking ranges.
LOCAL_RANGES = [
    ip_network(cidr)
    for group in (
        "0.0.0.0/8 127.0.0.0/8",  # this machine
        "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 192.0.0.0/24 fc00::/7 fec0::/10",  # private
        "169.254.0.0/16 fe80::/10 168.63.129.16/32",  # link-local, and cloud metadata
        "224.0.0.0/3 ff00::/8",  # multicast, reserved and broadcast
        "::/96 64:ff9b:1::/48",  # unspecified, loopback, and a site's own NAT64
    )
    for cidr in group.split()
]
WRAPPED_IPV4 = [ip_network("::ffff:0:0/96"), ip_network("::ffff:0:0:0/96"), ip_network("64:ff9b::/96")]
NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
ENTRY = re.compile(r"(\*\.)?(\[.*\]|[^:]*)(?::([0-9]{1,5}))?")
MAX_NAME = 253
MAX_REFUSED = 100
LOOPBACK = ("localhost", "127.0.0.1")


class Refused(Exception):
    """A connection was refused. The message tells the program in the sandbox which host, and why."""


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        ip = IPv4Address(int(ip) & 0xFFFFFFFF) if any(ip in net for net in WRAPPED_IPV4) else ip.sixtofour or ip
    return not any(ip in net for net in LOCAL_RANGES)


def canonical(host: str) -> str:
    """Returns the canonical form of a host name or address. Raises ValueError if it is neither."""
    with suppress(ValueError):
        return str(ip_address(host.strip("[]").partition("%")[0]))
    name = host.encode("idna").decode().lower().removesuffix(".")
    if len(name) > MAX_NAME or not NAME.fullmatch(name):
        raise ValueError(f"{host!r} is not a host name")
    return name


def is_literal(host: str) -> bool:
    """Whether the host is an IP address or localhost, so that a reader can see where it leads."""
    return host == "localhost" or ":" in host or host.replace(".", "").isdigit()


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@dataclass(frozen=True)
class Rule:
    host: str
    port: int | None = None
    wildcard: bool = False
    explicit: bool = False  # may lead to an address that is not public

    @classmethod
    def parse(cls, entry: str, *, learned: bool = False) -> "Rule":
        match = ENTRY.fullmatch(entry.strip())
        star, host, port = match.groups() if match else (None, entry.strip(), None)
        with suppress(ValueError):
            if port is None or 0 < int(port) < 65536:
                return cls(canonical(host), int(port) if port else None, bool(star), not (star or learned))
        raise UserError(
            f"{entry!r} is not a host to allow. Write it as example.com, *.example.com or example.com:8080."
        )

    def covers(self, host: str, port: int) -> bool:
        return self.port in (None, port) and (host.endswith(f".{self.host}") if self.wildcard else host == self.host)


class Network:
    """The hosts that sandboxes may reach. It is thread-safe, and can serve several sandboxes.

    Hosts that an earlier `learning` gave belong in `learned`: no person named them, so they must stay public.
    """

    def __init__(self, allowed: Iterable[str] = (), learned: Iterable[str] = ()) -> None:
        self._rules = {*map(Rule.parse, allowed), *(Rule.parse(host, learned=True) for host in learned)}
        self._used: set[str] = set()
        self._refused: dict[str, None] = {}
        self._learners: dict[object, set[str]] = {}
        self._lock = threading.RLock()

    @property
    def used(self) -> set[str]:
        with self._lock:
            return set(self._used)

    @property
    def allowed(self) -> list[str]:
        """The allowlist, written as a user would write it."""
        with self._lock:
            return sorted({"*." * r.wildcard + (authority(r.host, r.port) if r.port else r.host) for r in self._rules})

    def allow(self, entry: str) -> None:
        with self._lock:
            self._rules.add(Rule.parse(entry))

    def grant(self, refused: str) -> None:
        """Allows a refused host that the user approved. A name that the agent chose may not resolve locally."""
        rule = Rule.parse(refused)
        with self._lock:
            self._rules.add(Rule.parse(refused, learned=not is_literal(rule.host)))

    def take_refused(self) -> list[str]:
        """Returns the hosts that were refused since the last call."""
        with self._lock:
            refused, self._refused = self._refused, {}
        return list(refused)

    @contextmanager
    def learning(self) -> Iterator[set[str]]:
        """Within the block, any public host is reachable and joins the allowlist. Yields the hosts that get used."""
        key, seen = object(), set[str]()
        with self._lock:
            self._learners[key] = seen
        try:
            yield seen
        finally:
            with self._lock:
                del self._learners[key]

    def loopback_ports(self) -> dict[int, str]:
        """Returns the host's loopback ports that are explicitly allowed, each with the host name of its entry."""
        with self._lock:
            return {
                rule.port: rule.host for rule in self._rules if rule.explicit and rule.port and rule.host in LOOPBACK
            }

    def check_name(self, host: str, port: int, record: bool = True) -> None:
        """Refuses a host that is not allowed. Call it before the DNS lookup, since a lookup alone can leak data."""
        with self._lock:
            if not self._learners and not any(rule.covers(host, port) for rule in self._rules):
                raise self._refuse(host, port, "it is not on this project's allowlist", record)

    def admit(self, host: str, port: int, addresses: list[str]) -> list[str]:
        """Records the use of a host, and returns those of its addresses that may be connected to."""
        public = list(filter(is_public, addresses))
        only_local = bool(addresses) and not public
        with self._lock:
            self.check_name(host, port)  # learning may have ended during the look-up
            explicit = any(rule.explicit and rule.covers(host, port) for rule in self._rules)
            if only_local and not explicit:
                raise self._refuse(host, port, f"{addresses[0]} is a local address, which needs an entry of its own")
            self._used.add(host)
            if not only_local:
                for seen in self._learners.values():
                    seen.add(host)
                    self._rules.add(Rule(host))
        return addresses if explicit else public

    def _refuse(self, host: str, port: int, reason: str, record: bool = True) -> Refused:
        if record and len(self._refused) < MAX_REFUSED:
            self._refused[authority(host, port) if is_literal(host) else host] = None
        return Refused(f"The agentdesk sandbox refused {authority(host, port)}: {reason}.")
