"""Lets one thread end the requests that other threads are blocked in."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

import httpx2


@dataclass
class InFlightRequest:
    billable: bool = False  # the server has the whole request, and has not refused it
    reused: bool = True  # went out on a connection that an earlier request left open
    interrupted: bool = False


class InFlightRequests:
    """Tracks open requests. It interrupts them with shutdown, since closing a socket does not wake its reader."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_thread: dict[int, InFlightRequest] = {}
        self._sockets: WeakSet[socket.socket] = WeakSet()

    @contextmanager
    def start(self) -> Iterator[InFlightRequest]:
        with self._lock:
            attempt = self._by_thread[threading.get_ident()] = InFlightRequest()
        try:
            yield attempt
        finally:
            with self._lock:
                del self._by_thread[threading.get_ident()]

    def interrupt(self) -> None:
        with self._lock:
            for attempt in self._by_thread.values():
                attempt.interrupted = True
            for connection in self._sockets:
                with suppress(OSError):
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)  # SSLSocket's own would unwrap it mid-read

    def watch(self, request: httpx2.Request) -> None:
        """Traces a request, which is the only public way to get its socket before the response begins."""
        attempt = self._by_thread[threading.get_ident()]

        def trace(step: str, info: dict[str, Any]) -> None:
            if step.endswith("connect_tcp.started"):
                attempt.reused = False
            elif step.endswith(("connect_tcp.complete", "start_tls.complete")):
                with self._lock:
                    self._sockets.add(info["return_value"].get_extra_info("socket"))
            elif step.endswith("send_request_headers.started") and attempt.interrupted:
                raise httpx2.RequestError("Interrupted while connecting")
            elif step.endswith("receive_response_headers.started") and info["request"].method == b"POST":
                attempt.billable = True

        request.extensions["trace"] = trace
