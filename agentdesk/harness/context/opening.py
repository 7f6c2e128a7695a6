"""Opens a fresh context for an agent."""

import msgspec

from agentdesk.harness import events as ev
from agentdesk.harness.agent import Agent
from agentdesk.harness.errors import UserError
from agentdesk.harness.model import Limits, ModelError
from agentdesk.harness.model.protocol import EAGER

ASSUMED_WINDOW = 200_000  # when the Models API cannot be reached
BYTES_PER_TOKEN_OF_PROSE = 4


def open_context(agent: Agent) -> None:
    ctx, role = agent.ctx, agent.role
    if ctx.state.memory.notes is None:
        agent.add(ev.NotesUpdated(ctx.config.notes, inherited=True))
    model = role.model(ctx.options)
    limits = limits_of(agent, model)
    # Otherwise the API is silent until a call is complete, which for a long file looks like a dead connection.
    tools = tuple(tool.schema | {EAGER: True} for tool in role.tools.values())
    opened = ev.ContextOpened(
        role.name, model, limits.window, limits.output, role.system, tools, role.briefing(agent, limits.window)
    )
    fixed = len(msgspec.json.encode(opened)) // BYTES_PER_TOKEN_OF_PROSE
    if not agent.conversation.opened and fixed >= limits.window / 2:
        raise UserError(
            f"The task, the repo's instructions and the notes come to about {fixed:,} tokens, which is over half of "
            f"the context window of {limits.window:,}. Shorten them, or raise `context_window`."
        )
    agent.add(opened)


def limits_of(agent: Agent, model: str) -> Limits:
    opened, closed = agent.conversation.opened, agent.conversation.closed
    output = opened.max_output if opened else agent.options.max_output_tokens  # unless the server tells
    if window := closed and closed.window:
        return Limits(window, output)
    if opened:
        return Limits(opened.window, output)
    if window := agent.options.context_window:
        return Limits(min(window, agent.state.usage.windows.get(model, window)), output)
    try:
        return agent.ctx.connect().limits(model) or Limits(ASSUMED_WINDOW, output)
    except ModelError as error:
        if error.kind == "fatal":
            raise UserError(error.message) from error
        return Limits(ASSUMED_WINDOW, output)
