from agentdesk.harness import events as ev
from agentdesk.harness.agent import Agent
from agentdesk.harness.budget import patience
from agentdesk.harness.tool import Result, tool
from agentdesk.harness.verify.gate import run_quick_check

from .notes import must_fit

QUICK_CHECK_S = 600


@tool(repeatable=True)
def todo(agent: Agent, items: tuple[ev.Item, ...]) -> Result:
    """Replace your todo list. The user sees it."""
    desk = agent.desk
    must_fit(agent, "The list", sum(len(item.text) + 10 for item in items))
    done = [item for item in items if item.status == "done"]
    newly_done = set(done) - set(desk.state.todo)
    agent.add(ev.Listed(items))
    text = f"{len(done)} of {len(items)} done."
    if newly_done and desk.options.quick_check:
        desk.log.save()
        agent.add(gate := run_quick_check(desk, patience(desk, QUICK_CHECK_S)))
        text += " The quick check passes." if gate.green else f" The quick check fails:\n{gate.text}"
    return Result(text)
