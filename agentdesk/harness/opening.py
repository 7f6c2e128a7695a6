"""Opens a fresh context for an agent."""

import msgspec

from . import events as ev
from .agent import Agent
from .errors import Problem
from .model import Limits, ModelError

ASSUMED = Limits(window=200_000, output=32_000)  # when the Models API cannot be reached
BYTES_PER_TOKEN_OF_PROSE = 4


def open_context(agent: Agent) -> None:
    desk, role = agent.desk, agent.role
    if desk.state.notes is None:
        agent.add(ev.Noted(desk.order.notes, inherited=True))
    model = role.model(desk.options)
    limits = limits_of(agent, model)
    tools = tuple(tool.schema for tool in role.tools.values())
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
    if window := closed and closed.window:
        return small(window)
    if opened:
        return Limits(opened.window, opened.max_output)
    if window := agent.desk.options.context_window:
        return small(min(window, agent.desk.state.windows.get(model, window)))
    try:
        return agent.desk.model.limits(model) or ASSUMED
    except ModelError as error:
        if error.kind == "fatal":
            raise Problem(error.message) from error
        return ASSUMED


def small(window: int) -> Limits:
    return Limits(window, min(ASSUMED.output, window // 4))
