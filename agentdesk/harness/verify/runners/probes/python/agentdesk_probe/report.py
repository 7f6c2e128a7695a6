"""Appends outcomes to a file as they happen, one JSON object a line."""

from __future__ import annotations

import os
import sys
from json import dumps
from os import write  # bound now, since tests patch os and json
from pathlib import Path
from typing import Any

MAX_MESSAGE = 4000
MAX_FRAMES = 50
OURS = ("AGENTDESK_REPORTS", "AGENTDESK_PYTHON", "AGENTDESK_STAND_IN", "PERL_TEST_HARNESS_DUMP_TAP")


class Report:
    # The outermost runner owns the process. One that starts while it runs was started by a test.
    owner: Report | None = None

    def __init__(self, runner: str) -> None:
        self.runner = runner
        self.cwd = str(Path.cwd())
        self.environ = os.environ
        self.hidden: dict[str, str] = {}
        path = Path(os.environ["AGENTDESK_REPORTS"], f"{os.getpid()}-{os.urandom(4).hex()}.jsonl")
        self.file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.repeated = [*path.with_name("repeated").read_text().split(), "DJANGO_SETTINGS_MODULE"]
        Report.owner = self
        self.add()

    @staticmethod
    def wanted() -> bool:
        return Report.owner is None and os.access(os.environ.get("AGENTDESK_REPORTS", ""), os.W_OK)

    def hide(self) -> None:
        self.hidden = hide(self.environ)

    def close(self) -> None:
        self.environ.update(self.hidden)
        os.close(self.file)
        Report.owner = None

    def add(self, **record: Any) -> None:
        if "message" in record:
            record["message"] = record["message"][:MAX_MESSAGE]
        try:  # noqa: SIM105
            write(self.file, dumps({"runner": self.runner, "cwd": self.cwd, **record}).encode() + b"\n")
        except OSError:
            pass  # a test closed the file; its run must go on as it would have

    def rerun_env(self, *roots: str) -> dict[str, str]:
        entries = [*roots, *self.environ.get("PYTHONPATH", "").split(":")]
        env = {name: self.environ.get(name, "") for name in self.repeated}
        env["PYTHONPATH"] = ":".join(filter(None, entries))
        return {name: value for name, value in env.items() if value}


def hide(environ: Any) -> dict[str, str]:
    """Takes the probes out of the environment, so that tests see the user's own. Returns what to put back."""
    reports, probes = environ["AGENTDESK_REPORTS"], str(Path(__file__).parents[2])
    added = {
        "PATH": (":", f"{reports}/bin"),
        "PYTHONPATH": (":", f"{probes}/python"),
        "NODE_OPTIONS": (" ", f'--require="{probes}/node/preload.cjs"'),
        "GOFLAGS": (" ", f"-exec={reports}/bin/go-exec"),
    }
    hidden = {name: environ.pop(name) for name in (*added, *OURS) if name in environ}
    for name, (separator, part) in added.items():
        rest = hidden.get(name, "").replace(part + separator, "").replace(part, "").strip(separator)
        if rest:
            environ[name] = rest
    return hidden


def frames(traceback: Any) -> list[str]:
    """Each path:line of a traceback, innermost first."""
    found = []
    while traceback:
        found.append(f"{traceback.tb_frame.f_code.co_filename}:{traceback.tb_lineno}")
        traceback = traceback.tb_next
    return found[::-1][:MAX_FRAMES]


def describe(error: BaseException) -> str:
    from traceback import format_exception_only

    return "".join(format_exception_only(type(error), error))


def python() -> str:
    return sys.executable or "python3"
