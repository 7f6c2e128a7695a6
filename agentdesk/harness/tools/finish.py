from typing import Annotated, Literal

from agentdesk.harness import events as ev
from agentdesk.harness.agent import Agent
from agentdesk.harness.tool import about, tool


@tool(repeatable=True)
def finish(
    agent: Agent,
    outcome: Literal["done", "blocked"],
    summary: Annotated[str, about("the body of the commit message")],
    claims: Annotated[
        tuple[ev.Claim, ...],
        about("each cites tests, as the runner names them, or a command that exits 0; requirement is R1, R2…"),
    ] = (),
    test_changes: Annotated[tuple[ev.TestChange, ...], about("existing tests that you changed or removed")] = (),
    followups: Annotated[tuple[str, ...], about("work that you saw and left")] = (),
) -> ev.Finished:
    """End the run. With done, the checks run, and whatever fails comes back to you."""
    return ev.Finished(outcome, summary, claims, test_changes, followups, agent.call)
