"""The tools of the project's MCP servers: each by itself when they are few, or else a search and a call."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from agentdesk.harness.agent import Agent
from agentdesk.harness.agent.tool import Result, Tool, ToolError, about, decoded, tool
from agentdesk.harness.events import MAIN, Json
from agentdesk.harness.mcp.schemas import can_be_shown
from agentdesk.harness.session.run_context import RunContext
from agentdesk.harness.text import cut

if TYPE_CHECKING:
    from agentdesk.harness.mcp.catalog import Catalog

MAX_SHOWN = 6

catalogs: dict[RunContext, "Catalog"] = {}


@dataclass(frozen=True)
class Remote(Tool):
    """Its server checks the arguments."""

    def parse(self, given: Json) -> Json:
        return {"arguments": decoded(given, self.schema["input_schema"])}


def tools_for(ctx: RunContext) -> list[Tool]:
    if not ctx.config.mcp and not promised(ctx):
        return []
    finders = finders_for(", ".join(server["name"] for server in ctx.config.mcp))
    if schemas := promised(ctx):  # they stay, whatever has become of their servers
        known = {finder.schema["name"]: finder for finder in finders}
        return [known.get(schema["name"]) or remote(schema) for schema in schemas]
    catalog = catalog_of(ctx)
    found, troubles = catalog.entries(catalog.servers)
    ctx.cancellation.safe_point()
    schemas = [entry.schema for entry in found.values()]
    if troubles or len(schemas) > MAX_SHOWN or not all(map(can_be_shown, schemas)):
        return finders  # a search also tries a dead server again
    return list(map(remote, schemas))


def promised(ctx: RunContext) -> list[Json]:
    """The MCP tools that the model has been shown already."""
    conversation = ctx.state.agents.conversations.get(MAIN)
    return (
        [schema for schema in conversation.opened.tools if schema["name"].startswith("mcp_")]
        if conversation and conversation.opened
        else []
    )


def catalog_of(ctx: RunContext) -> "Catalog":
    from agentdesk.harness.mcp.catalog import Catalog

    if ctx not in catalogs:
        catalogs[ctx] = Catalog(ctx)
        ctx.workspace.resources.callback(catalogs.pop, ctx)
    return catalogs[ctx]


def remote(schema: Json) -> Tool:
    function: Callable[..., Result] = partial(call, name=schema["name"])
    return Remote(function, msgspec.Struct, schema, repeatable=False, read_only=False)


def call(agent: Agent, name: str, arguments: Json) -> Result:
    entry = catalog_of(agent.ctx).find(name)
    text, failed = entry.server.call(entry.name, decoded(arguments, entry.schema["input_schema"]))
    text = cut(text, agent.output_limit, "ask the tool for less")
    if failed:
        raise ToolError(text)
    return Result(text)


def finders_for(servers: str) -> list[Tool]:
    @tool(repeatable=True, servers=servers)
    def mcp_search(agent: Agent, query: Annotated[str, about("A few keywords")]) -> Result:
        """Find tools on the project's MCP servers ({servers}). Gives each one's name and arguments, for mcp_call."""
        return Result(cut(catalog_of(agent.ctx).search(query), agent.output_limit))

    @tool()
    def mcp_call(agent: Agent, name: str, arguments: dict[str, Any] | None = None) -> Result:
        """Call a tool that mcp_search found."""
        return call(agent, name, arguments or {})

    return [mcp_search, mcp_call]
