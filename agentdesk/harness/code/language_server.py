"""The run's language server. It starts in the sandbox when it is needed, and again after any failure."""

import posixpath
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from agentdesk.harness.agent.tool import ToolError
from agentdesk.harness.events import Json
from agentdesk.harness.session.run_context import RunContext

from .language_names import commonest_endings, endings_named_by, language_of
from .language_wire import MAX_REASON, Wire

MAX_FILE = 1_000_000  # bytes
MAX_OPEN = 20  # files
MAX_LISTING = 2_000_000
GIT_S = 10
SETTLE_S = 0.3  # some servers publish the quick diagnostics first
CAPABILITIES = {
    "general": {"positionEncodings": ["utf-32", "utf-16"]},  # some count characters, whatever is agreed
    "textDocument": {"publishDiagnostics": {"versionSupport": True}, "diagnostic": {}, "synchronization": {}},
    "workspace": {"configuration": True, "workspaceFolders": True},
}
# A message of the wrong shape shows as one of these.
FAILURES = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


class LanguageServer:
    def __init__(self, ctx: RunContext) -> None:
        self.ctx, self.sandbox, self.command = ctx, ctx.workspace.sandbox, ctx.options.language_server
        self.lock = threading.Lock()
        self.wire: Wire | None = None
        self.pulls = False  # it is asked for diagnostics, and does not publish them
        self.counts_characters = False
        self.failures = self.version = 0
        self.shown: dict[str, tuple[int, str]] = {}  # each open file's version and text, oldest first
        self.published: dict[str, list[Json]] = {}  # of the text that is shown
        self.reported: dict[str, list[Json]] = {}  # as of each file's last edit; it outlasts a restart

    @cached_property
    def endings(self) -> set[str]:
        return endings_named_by(self.command) or commonest_endings(
            self.sandbox.run(["git", "ls-files"], timeout=GIT_S, limit=MAX_LISTING).output.splitlines()
        )

    def name(self, path: str) -> str:
        """Relative to the workspace, if it is inside."""
        workspace = self.sandbox.workspace
        return posixpath.normpath(posixpath.join(workspace, path)).removeprefix(f"{workspace}/")

    def uri(self, path: str) -> str:
        return "file://" + quote(posixpath.normpath(posixpath.join(self.sandbox.workspace, path)))

    def path(self, uri: str) -> str:
        return self.name(unquote(urlsplit(uri).path))

    def column(self, before: str) -> int:
        return len(before) if self.counts_characters else len(before.encode("utf-16-le")) // 2

    def read(self, path: str) -> str:
        return self.sandbox.read(path, MAX_FILE).decode("utf-8-sig", errors="replace")

    @contextmanager
    def session(self, deadline: float) -> Iterator[Wire]:
        """The server, started and up to date. A failure inside becomes an observation."""
        with self.lock:
            try:
                wire = self.wire or self.start(deadline)
                wire.exchange(0)
                self.catch_up(wire)
                yield wire
                self.failures = 0
            except FAILURES as error:
                self.failures += 1
                said = self.close()
                raise ToolError(
                    f"The language server failed: {str(error)[:MAX_REASON]}. The next use starts it again."
                    + f"\nIt said: {said}" * bool(said)
                ) from None

    def start(self, deadline: float) -> Wire:
        self.wire = wire = Wire(
            self.sandbox.attach(self.command), self.hear, lambda: self.ctx.cancellation.interruption
        )
        root = self.uri("")
        folders = [{"uri": root, "name": "work"}]
        hello = {"processId": None, "rootUri": root, "workspaceFolders": folders, "capabilities": CAPABILITIES}
        try:
            able = wire.request("initialize", hello, deadline)["capabilities"]
        except ToolError as refusal:
            raise ConnectionError(refusal) from None
        self.pulls, self.counts_characters = "diagnosticProvider" in able, able.get("positionEncoding") == "utf-32"
        wire.notify("initialized", {})
        return wire

    def close(self) -> str:
        """Gives what it wrote to stderr."""
        wire, self.wire, self.shown, self.published = self.wire, None, {}, {}
        if not wire:
            return ""
        with wire.program.socket:
            return wire.program.stop().explained.strip()

    def hear(self, method: str, params: Any) -> None:
        if method == "textDocument/publishDiagnostics":
            path = self.path(params["uri"])
            if path in self.shown and params.get("version") in (None, self.shown[path][0]):
                self.published[path] = params["diagnostics"]

    def catch_up(self, wire: Wire) -> None:
        """A server trusts an open file's text over the disk's, and commands change files too."""
        for path in list(self.shown)[:-MAX_OPEN]:
            self.forget(wire, path)
        for path in list(self.shown):
            try:
                self.show(wire, path, self.read(path))
            except OSError:
                self.forget(wire, path)

    def forget(self, wire: Wire, path: str) -> None:
        del self.shown[path]
        self.published.pop(path, None)
        wire.notify("textDocument/didClose", {"textDocument": {"uri": self.uri(path)}})

    def show(self, wire: Wire, path: str, text: str) -> None:
        if path in self.shown and self.shown[path][1] == text:
            return
        self.version += 1
        document = {"uri": self.uri(path), "version": self.version}
        if self.shown.pop(path, None):
            wire.notify("textDocument/didChange", {"textDocument": document, "contentChanges": [{"text": text}]})
        else:
            opened = document | {"languageId": language_of(path), "text": text}
            wire.notify("textDocument/didOpen", {"textDocument": opened})
        self.shown[path] = self.version, text
        self.published.pop(path, None)

    def diagnose(self, wire: Wire, path: str, text: str, deadline: float) -> list[Json] | None:
        """None if the server has not said in time."""
        self.show(wire, path, text)
        if self.pulls:
            report = wire.request("textDocument/diagnostic", {"textDocument": {"uri": self.uri(path)}}, deadline)
            return list(report["items"])
        if wire.wait(lambda: path in self.published, deadline):
            wire.wait(lambda: False, min(time.monotonic() + SETTLE_S, deadline))
        return self.published.get(path)
