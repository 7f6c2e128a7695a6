"""A TCP proxy that can go silent, as a phone's connection does in a tunnel."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        """A connection that meets the silence stays open, and never carries anything again."""
        proxy, is_dead = self.server, False
        with suppress(OSError), socket.create_connection(proxy.target) as upstream:
            other = {self.request: upstream, upstream: self.request}
            while not proxy.is_closed:
                ready, _, _ = select.select([self.request] if is_dead else list(other), [], [], 0.05)
                is_dead |= proxy.is_silent
                for end in ready:
                    if not (data := end.recv(65536)):
                        return
                    if not is_dead:
                        other[end].sendall(data)


@contextmanager
def silent_proxy(url):
    """Passes connections on to `url` until `is_silent` is set."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.target, proxy.is_silent, proxy.is_closed = ("127.0.0.1", urlsplit(url).port), False, False
        proxy.url = f"http://127.0.0.1:{proxy.server_address[1]}"
        threading.Thread(target=proxy.serve_forever).start()
        try:
            yield proxy
        finally:
            proxy.is_closed = True
            proxy.shutdown()
