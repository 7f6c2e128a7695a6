from agentdesk.harness import events as ev
from agentdesk.harness.agent import Agent
from agentdesk.harness.desk import Park
from agentdesk.harness.tool import BadArguments, Result, tool

MAX_OPTIONS = 8
MAX_TEXT = 4000  # characters


@tool(repeatable=True)
def ask(agent: Agent, question: str, options: tuple[str, ...] = (), assumption: str = "") -> Result:
    """Ask the user. With an assumption you go on at once; without, the run waits for the answer."""
    desk, state = agent.desk, agent.desk.state
    if not question.strip() or len(options) > MAX_OPTIONS or len("".join([question, assumption, *options])) > MAX_TEXT:
        raise BadArguments(
            f"Ask one question that fits a phone: {MAX_TEXT} characters and {MAX_OPTIONS} options at most."
        )
    if agent.call not in state.questions:
        agent.add(ev.Asked(agent.call, question.strip(), tuple(filter(str.strip, options)), assumption.strip()))
    if assumption.strip():
        return Result("Go on with your assumption. If the user answers, you will be told.")
    desk.read_inbox()
    if agent.call in state.answers:
        return Result(f"The user answers:\n{state.answers[agent.call]}")
    if agent.talk.heard:
        return Result("The user wrote to you before they saw this. Read that, and ask again if you still need to.")
    raise Park(ev.Parked("waiting", "It has a question for you."))
