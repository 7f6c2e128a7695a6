"""The `ask` tool, which puts a question to the user."""

from agentdesk.harness import events as ev
from agentdesk.harness.agent import Agent
from agentdesk.harness.agent.questions import answer_to, pose
from agentdesk.harness.agent.tool import BadArguments, Result, tool

MAX_OPTIONS = 8
MAX_TEXT = 4000  # characters


@tool(repeatable=True)
def ask(agent: Agent, question: str, options: tuple[str, ...] = (), assumption: str = "") -> Result:
    """Ask the user. With an assumption you go on at once; without, the run waits for the answer."""
    if not question.strip() or len(options) > MAX_OPTIONS or len("".join([question, assumption, *options])) > MAX_TEXT:
        raise BadArguments(
            f"Ask one question that fits a phone: {MAX_TEXT} characters and {MAX_OPTIONS} options at most."
        )
    asked = ev.QuestionAsked(agent.call, question.strip(), tuple(filter(str.strip, options)), assumption.strip())
    if not asked.assumption:
        return Result(f"The user answers:\n{answer_to(agent, asked)}")
    pose(agent, asked)
    return Result("Go on with your assumption. If the user answers, you will be told.")
