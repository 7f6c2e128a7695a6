import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from agentdesk.harness.sandbox import Sandbox, SandboxConfig


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A home of the test's own, and none of this machine's settings."""
    for name in list(os.environ):
        if name not in ("PATH", "PYTEST_CURRENT_TEST"):
            monkeypatch.delenv(name)
    (folder := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "workspace/.git").mkdir(parents=True)
    return tmp_path / "workspace"


@pytest.fixture
def make(tmp_path, workspace):
    def make(network=None, path=os.defpath, **config):
        return Sandbox(SandboxConfig(workspace, tmp_path / "scratch", path, **config), network)

    return make


@pytest.fixture
def box(make):
    with make() as sandbox:
        yield sandbox


@pytest.fixture(params=[True, False], ids=["sandboxed", "unsandboxed"])
def either(request, make):
    with make(sandboxed=request.param) as sandbox:
        yield sandbox


@pytest.fixture
def until():
    def until(condition):
        deadline = time.monotonic() + 20
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.005)
        return result

    return until


@pytest.fixture
def sleepers():
    def sleepers(identity):
        """The living `sleep` processes of one sandbox."""
        found = []
        for process in psutil.Process(identity[0]).children(recursive=True):
            try:
                if process.name() == "sleep" and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
            except psutil.NoSuchProcess:
                continue
        return found

    return sleepers


class Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.requestline, dict(self.headers), body))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"served")

    do_POST = do_CONNECT = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.seen, server.port = [], server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
