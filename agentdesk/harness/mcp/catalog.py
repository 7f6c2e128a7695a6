"""The tools of all of a run's servers, by the names that the model knows."""

import difflib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass

from anyio.from_thread import start_blocking_portal

from agentdesk.harness.agent.tool import BadArguments, ToolError
from agentdesk.harness.events import Json
from agentdesk.harness.session.cancellation import Cancellation
from agentdesk.harness.session.workspace import Workspace
from agentdesk.harness.text import cut

from .schemas import MAX_SCHEMA, legal_name, prefix, schema_of
from .server import Server

MAX_FOUND = 5
MAX_NAMED = 40
NAME_WEIGHT = 3


@dataclass(frozen=True)
class Entry:
    server: Server
    name: str  # as the server knows it
    schema: Json


class Catalog:
    def __init__(self, workspace: Workspace, cancellation: Cancellation) -> None:
        self.mask = workspace.config.secrets.mask
        portal = workspace.resources.enter_context(start_blocking_portal())  # the one thread with an event loop
        self.servers = [Server(workspace, cancellation, portal, settings) for settings in workspace.config.mcp]
        for server in self.servers:
            workspace.resources.callback(server.close)

    def entries(self, servers: Iterable[Server]) -> tuple[dict[str, Entry], list[str]]:
        """Returns the servers' tools by name, and an error message for each server that could not list them."""
        found, errors = {}, []
        for server in servers:
            try:
                for tool in server.tools():
                    name = legal_name(server.name, tool.name)
                    description, arguments = self.mask.over((tool.description or "", tool.input_schema))
                    found[name] = Entry(server, tool.name, schema_of(name, description, arguments))
            except ToolError as error:
                errors.append(str(error))
        return found, errors

    def find(self, name: str) -> Entry:
        found, errors = self.entries(server for server in self.servers if name.startswith(prefix(server.name)))
        if errors:
            raise ToolError(errors[0])
        if name not in found:
            nearest = ", ".join(difflib.get_close_matches(name, found))
            raise BadArguments(f"No MCP server has a tool named {name}." + f" Nearest: {nearest}" * bool(nearest))
        return found[name]

    def search(self, query: str) -> str:
        found, errors = self.entries(self.servers)
        words = set(re.findall(r"[^\W_]+", query.lower()))
        texts = {name: json.dumps(entry.schema, ensure_ascii=False) for name, entry in found.items()}
        scores = dict.fromkeys(found, 0.0)
        for word in words:  # a word that few tools have says more
            having = [name for name, text in texts.items() if word in text.lower()]
            for name in having:
                scores[name] += (NAME_WEIGHT if word in name.lower() else 1) / len(having)
        ranked = sorted(found, key=lambda name: -scores[name])
        best = [name for name in ranked[:MAX_FOUND] if scores[name]]
        lines = [cut(texts[name], 2 * MAX_SCHEMA) for name in best] or ["No tool matches."]
        if rest := ranked[len(best) :]:
            lines.append(f"{len(rest)} more: {', '.join(rest[:MAX_NAMED])}" + ", …" * (len(rest) > MAX_NAMED))
        return "\n".join([*errors, *lines])
