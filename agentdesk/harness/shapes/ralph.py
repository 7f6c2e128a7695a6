"""`ralph`: each rejected `finish` starts a fresh context from the spec, the notes and the failure."""

from dataclasses import replace

from agentdesk.harness import events as ev
from agentdesk.harness import roles
from agentdesk.harness.agent import Agent, budget

MAX_ROUNDS = 50
MAX_STALLED = 3  # rounds in a row that fail in a way that an earlier one did


def start_afresh(agent: Agent) -> None:
    if agent.conversation.rejected and not budget.had_last_turn(agent):
        agent.add(ev.ContextCompacted("", agent.conversation.rejected, agent.conversation.tokens, by_choice=True))


def makes_progress(agent: Agent) -> bool:
    """Whether another round may follow. It is asked before the checks run, so the current round counts as stalled."""
    failures = agent.state.verification.failures
    earlier, recent = set(failures[: 1 - MAX_STALLED]), set(failures[1 - MAX_STALLED :])
    return len(failures) + 1 < MAX_ROUNDS and not (earlier and recent <= earlier)


RALPH = replace(
    roles.MAIN,
    system=f"{roles.MAIN.system}\n\nIf `finish` fails you start afresh, with only your files, todo list and notes. "
    "So first put in the notes what you tried and learned.",
    between=start_afresh,
    may_retry=makes_progress,
)
