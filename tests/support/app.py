"""Runs agentdesk as a user does: in real processes, with a data folder and an environment built by the test."""

import json
import os
import re
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

BIN = Path(sys.executable).parent
KEY = "sk-ant-made-up-for-tests"
NO_API = "http://127.0.0.1:0"  # nothing can listen on port 0, so a stray request goes nowhere
PATIENCE_S = 60
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def until(condition, what="the condition", seconds=PATIENCE_S):
    """Waits for `condition()` to be true and returns its value. `what` may be a function that describes a timeout."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Timed out waiting for {what() if callable(what) else what}"
        time.sleep(0.05)
    return value


@dataclass
class Server:
    process: subprocess.Popen
    printed: Path
    link: str = ""  # signs in, once
    url: str = ""  # with no slash at the end

    @property
    def output(self):
        return self.printed.read_text()

    def is_healthy(self):
        try:
            with HTTP.open(f"{self.url}/healthz", timeout=5) as response:
                return response.status == 200
        except OSError:
            return False


class App:
    def __init__(self, tmp_path, api_url=None, bin_folder=BIN):
        self.folder, self.home = tmp_path / "user", tmp_path / "data"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.program = str(Path(bin_folder, "agentdesk"))
        self.starts = 0
        self.env = {
            "PATH": os.pathsep.join([str(bin_folder), "/usr/local/bin", "/opt/homebrew/bin", os.defpath]),
            "HOME": str(self.folder),
            "LANG": "C.UTF-8",
            "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={tmp_path}/no-bus",  # so that no test keeps the machine awake
            "AGENTDESK_HOME": str(self.home),
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": api_url or NO_API,
        }

    def cli(self, *args, input="", timeout=2 * PATIENCE_S):
        command = [self.program, *map(str, args)]
        return subprocess.run(
            command, env=self.env, cwd=self.folder, input=input, capture_output=True, text=True, timeout=timeout
        )

    def json(self, *args, **options):
        """Returns what the command prints with --json, whatever its exit code."""
        ran = self.cli(*args, "--json", **options)
        assert ran.stdout, ran.stderr
        return json.loads(ran.stdout)

    @contextmanager
    def start(self, *args):
        """Runs a command in the background, and sends it SIGTERM when the block ends."""
        self.starts += 1
        printed = self.folder.parent / f"output-{self.starts}.txt"
        with printed.open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen([self.program, *map(str, args)], env=self.env, cwd=self.folder, **streams)
        try:
            yield Server(process, printed)
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE_S)
            finally:
                process.kill()

    @contextmanager
    def serve(self, workers=1, port=0, command="serve"):
        with self.start(command, "--port", port, "--workers", workers) as server:

            def link():
                assert server.process.poll() is None, server.output
                return re.search(r"(http://\S+)/pair/\S+(?=\n)", server.output)

            server.link, server.url = until(link, lambda: f"the link:\n{server.output}{self.logs()}").group(0, 1)
            until(server.is_healthy, "/healthz")
            yield server

    def wait_for(self, run_id, *statuses):
        """Waits until the run has one of the statuses, and returns its JSON."""

        def reached():
            run = self.json("show", run_id)
            return run["status"] in statuses and run

        return until(reached, lambda: f"{statuses}:\n{self.cli('show', run_id).stdout}{self.logs()}")

    def logs(self):
        return "".join(f"\n== {path.name}\n{path.read_text()}" for path in sorted(self.home.glob("logs/*.log")))
