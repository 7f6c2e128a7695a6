"""A loopback server that stands in for a chat or push service, with the keys of a browser's push subscription."""

import base64
import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import http_ece
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

TOKEN = "s3cret-topic"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if (status := self.server.status) == 200:
            self.server.got.append((self.headers, body))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(self.path.encode())  # as services do, it quotes the secret

    def log_message(self, *_):
        pass


class Listener(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.status, self.got = 200, []
        self.url = f"json://127.0.0.1:{self.server_port}/{TOKEN}"
        self.key, self.auth = ec.generate_private_key(ec.SECP256R1()), os.urandom(16)

    @property
    def messages(self):
        return [json.loads(body) for _, body in self.got]

    @property
    def titles(self):
        return [message["title"] for message in self.messages]

    @property
    def subscription(self):
        point = self.key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        keys = {"p256dh": point, "auth": self.auth}
        keys = {name: base64.urlsafe_b64encode(key).decode().rstrip("=") for name, key in keys.items()}
        return json.dumps({"endpoint": f"http://127.0.0.1:{self.server_port}/{TOKEN}", "keys": keys})

    @property
    def pushes(self):
        return [json.loads(http_ece.decrypt(body, private_key=self.key, auth_secret=self.auth)) for _, body in self.got]


@contextmanager
def listening():
    with Listener() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
