"""Opens a fresh context for an agent."""

from . import events as ev
from .agent import Agent
from .errors import Problem
from .model import Limits, ModelError
from .prompts import prompt

ASSUMED = Limits(window=200_000, output=32_000)  # when the Models API cannot be reached


def open_context(agent: Agent) -> None:
    model = agent.desk.options.model
    limits = limits_of(agent, model)
    tools = tuple(tool.schema for tool in agent.role.tools.values())
    system, briefing = prompt(agent.role.name), agent.role.briefing(agent)
    agent.add(ev.Opened(agent.role.name, model, limits.window, limits.output, system, tools, briefing))


def limits_of(agent: Agent, model: str) -> Limits:
    if window := agent.desk.options.context_window:
        return Limits(window, min(ASSUMED.output, window // 4))
    try:
        return agent.desk.model.limits(model) or ASSUMED
    except ModelError as error:
        if error.kind == "fatal":
            raise Problem(error.message) from error
        return ASSUMED
