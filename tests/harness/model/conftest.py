import json
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from agentdesk.harness.model import Request


@pytest.fixture
def ask():
    def build(text="Hello", **changes):
        fields = {"role": "main", "model": "claude-opus-5-6", "system": "Be brief.", "tools": [], "max_tokens": 100}
        messages = [{"role": "user", "content": [{"type": "text", "text": text}]}]
        return Request(**fields | {"messages": messages} | changes)

    return build


class Canned(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        seen = SimpleNamespace(headers=self.headers, body=raw and json.loads(raw), port=self.client_address[1])
        self.server.seen.append(seen)
        if len(self.server.seen) in self.server.hang_up_on:
            self.close_connection = True
            return
        status, body = self.server.pages.get(self.path) or self.server.answer
        payload = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"content-length": len(payload), **self.server.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_POST


@pytest.fixture
def canned():
    """Starts a server that gives fixed bytes, for what the referee would never say, and keeps what it was sent."""
    with ExitStack() as stack:

        def start(body=b"", status=200, headers=None, pages=None, hang_up_on=()):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Canned))
            server.answer, server.headers, server.pages, server.seen = (status, body), headers or {}, pages or {}, []
            server.hang_up_on = hang_up_on  # requests, counted from 1
            server.url = f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start
