"""A package registry on loopback, with two versions of `greeter` for pip and for npm."""

import io
import json
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

GREETINGS = {"1.0.0": "Hello", "2.0.0": "Hi"}


def wheel(version):
    info = f"greeter-{version}.dist-info"
    files = {
        "greeter.py": f"def greet(name):\n    return f'{GREETINGS[version]}, {{name}}'\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: greeter\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def tarball(version):
    files = {
        "package.json": json.dumps({"name": "greeter", "version": version}),
        "index.js": f"exports.greet = (name) => `{GREETINGS[version]}, ${{name}}`;\n",
    }
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def pages(url):
    wheels = {f"/greeter-{version}-py3-none-any.whl": wheel(version) for version in GREETINGS}
    tarballs = {f"/greeter-{version}.tgz": tarball(version) for version in GREETINGS}
    versions = {
        version: {"name": "greeter", "version": version, "dist": {"tarball": f"{url}/greeter-{version}.tgz"}}
        for version in GREETINGS
    }
    return {
        **{path: ("application/octet-stream", body) for path, body in (wheels | tarballs).items()},
        "/simple/greeter/": ("text/html", "".join(f'<a href="{path}">{path[1:]}</a>' for path in wheels).encode()),
        "/greeter": ("application/json", json.dumps({"name": "greeter", "versions": versions}).encode()),
    }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.fetched.add(self.path)
        if self.server.login not in (None, self.headers["Authorization"]):
            self.server.refused.add(self.path)
            self.send_error(401)
            return
        kind, body = self.server.pages.get(self.path, ("text/plain", b""))
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serving(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"{'https' if tls else 'http'}://{server.host}"
        server.pages, server.fetched, server.login, server.refused = pages(server.url), set(), None, set()
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
