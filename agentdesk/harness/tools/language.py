"""What a language server adds: one tool, and a few lines after an edit."""

import threading
from typing import Annotated

from agentdesk.harness.agent import Agent
from agentdesk.harness.agent.tool import Positive, Result, Tool, ToolError, about, tool
from agentdesk.harness.code.language_diagnostics import new_diagnostics
from agentdesk.harness.code.language_lookup import look_up
from agentdesk.harness.code.language_names import ending
from agentdesk.harness.code.language_server import LanguageServer
from agentdesk.harness.events import Edit
from agentdesk.harness.session.run_context import RunContext
from agentdesk.harness.text import cut

MAX_DIAGNOSTICS = 10
MAX_FAILURES = 3  # in a row, after which edits stop waiting for it until a look-up works

servers: dict[RunContext, LanguageServer] = {}
opening = threading.Lock()


def tools_for(ctx: RunContext) -> list[Tool]:
    return [find_symbol] if ctx.options.language_server else []


def server_of(ctx: RunContext) -> LanguageServer:
    with opening:
        if ctx not in servers:
            servers[ctx] = LanguageServer(ctx)
            ctx.workspace.resources.callback(lambda: servers.pop(ctx).close())
        return servers[ctx]


@tool(read_only=True)
def find_symbol(
    agent: Agent,
    path: Annotated[str, about("A file that mentions the symbol")],
    symbol: str,
    line: Annotated[Positive, about("Near which line, if the name has several meanings")] | None = None,
) -> Result:
    """A symbol's definition and references, from the language server. Unlike search, it skips namesakes."""
    server = server_of(agent.ctx)
    return Result(cut(look_up(server, server.name(path), server.read(path), symbol, line), agent.output_limit))


def after_edits(ctx: RunContext, edits: tuple[Edit, ...]) -> str:
    """It never fails, since the edit has been made."""
    if not ctx.options.language_server:
        return ""
    server = server_of(ctx)
    source = [edit for edit in edits if edit.after and ending(edit.path) in server.endings]
    if not source or server.failures >= MAX_FAILURES:
        return ""
    try:
        lines = new_diagnostics(server, source)
    except ToolError as mistake:
        return f"The edit was made, but not checked. {mistake}"
    more = [f"[{len(lines) - MAX_DIAGNOSTICS} more]"] * (len(lines) > MAX_DIAGNOSTICS)
    return "\n".join(["New diagnostics:", *lines[:MAX_DIAGNOSTICS], *more]) if lines else ""
