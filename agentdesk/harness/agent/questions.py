"""Questions that make a tool call wait until the user answers."""

import re

from agentdesk.harness import events as ev
from agentdesk.harness.session.cancellation import Suspend

from . import Agent
from .tool import ToolError

YES = re.compile(r"(?:allow|apply|approve|yes|ok|okay|go ahead)(?:e?d| it)?[\s.!]*", re.IGNORECASE)


def pose(agent: Agent, asked: ev.QuestionAsked) -> None:
    if asked.call not in agent.state.dialogue.questions:
        agent.add(asked)


def answer_to(agent: Agent, asked: ev.QuestionAsked) -> str:
    """Suspends the run until the user answers. The tool call is then made again, and finds the answer."""
    pose(agent, asked)
    agent.ctx.inbox.read()
    if asked.call in agent.state.dialogue.answers:
        return agent.state.dialogue.answers[asked.call]
    if agent.conversation.heard:
        raise ToolError("The user wrote to you before they saw this. Read that, and try again if you still need to.")
    raise Suspend(ev.RunSuspended("waiting", "It has a question for you."))


def is_yes(answer: str) -> bool:
    """Only a plain yes counts. An answer such as "yes, but…" is an instruction for the agent."""
    return bool(YES.fullmatch(answer))
