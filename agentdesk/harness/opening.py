"""Opens a fresh context for an agent."""

import msgspec

from . import events as ev
from .agent import Agent
from .errors import Problem
from .model import Limits, ModelError
from .model.protocol import EAGER

ASSUMED_WINDOW = 200_000  # when the Models API cannot be reached
BYTES_PER_TOKEN_OF_PROSE = 4


def open_context(agent: Agent) -> None:
    desk, role = agent.desk, agent.role
    if desk.state.notes is None:
        agent.add(ev.Noted(desk.order.notes, inherited=True))
    model = role.model(desk.options)
    limits = limits_of(agent, model)
    # Otherwise the API is silent until a call is complete, which for a long file looks like a dead connection.
    tools = tuple(tool.schema | {EAGER: True} for tool in role.tools.values())
    opened = ev.Opened(
        role.name, model, limits.window, limits.output, role.system, tools, role.briefing(agent, limits.window)
    )
    fixed = len(msgspec.json.encode(opened)) // BYTES_PER_TOKEN_OF_PROSE
    if not agent.talk.opened and fixed >= limits.window / 2:
        raise Problem(
            f"The task, the repo's instructions and the notes come to about {fixed:,} tokens, which is over half of "
            f"the context window of {limits.window:,}. Shorten them, or raise `context_window`."
        )
    agent.add(opened)


def limits_of(agent: Agent, model: str) -> Limits:
    opened, closed = agent.talk.opened, agent.talk.closed
    output = opened.max_output if opened else agent.desk.options.max_output_tokens  # unless the server tells
    if window := closed and closed.window:
        return Limits(window, output)
    if opened:
        return Limits(opened.window, output)
    if window := agent.desk.options.context_window:
        return Limits(min(window, agent.desk.state.windows.get(model, window)), output)
    try:
        return agent.desk.model.limits(model) or Limits(ASSUMED_WINDOW, output)
    except ModelError as error:
        if error.kind == "fatal":
            raise Problem(error.message) from error
        return Limits(ASSUMED_WINDOW, output)
