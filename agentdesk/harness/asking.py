"""Questions that hold a tool call up until the user answers."""

import re

from . import events as ev
from .agent import Agent
from .desk import Park
from .tool import Mistake

YES = re.compile(r"(?:allow|approve|yes|ok|okay|go ahead)(?:e?d| it)?[\s.!]*", re.IGNORECASE)


def pose(agent: Agent, asked: ev.Asked) -> None:
    if asked.call not in agent.desk.state.questions:
        agent.add(asked)


def answer_to(agent: Agent, asked: ev.Asked) -> str:
    """Parks the run until there is one. The call is then made again, and finds it."""
    pose(agent, asked)
    agent.desk.read_inbox()
    if asked.call in agent.desk.state.answers:
        return agent.desk.state.answers[asked.call]
    if agent.talk.heard:
        raise Mistake("The user wrote to you before they saw this. Read that, and try again if you still need to.")
    raise Park(ev.Parked("waiting", "It has a question for you."))


def is_yes(answer: str) -> bool:
    """Only a plain one: "yes, but…" is words for the agent."""
    return bool(YES.fullmatch(answer))
