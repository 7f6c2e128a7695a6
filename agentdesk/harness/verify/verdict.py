"""What happens when an agent says that it has finished."""

from agentdesk.harness import events as ev
from agentdesk.harness import policy
from agentdesk.harness.agent import Agent
from agentdesk.harness.tool import Result

from .gate import run_gate

MAX_RED_GATES = 5


def verify(agent: Agent, finish: ev.Finished) -> None:
    desk = agent.desk
    if finish.outcome == "blocked":
        return policy.end(agent, finish, ev.Stopped("blocked", "The agent says that it cannot go on.", finish.summary))
    commit = desk.checkpoint()
    desk.log.save()
    agent.add(gate := run_gate(desk))
    if not gate.green and finish.call and desk.state.red_gates < MAX_RED_GATES:
        return send_back(agent, finish, f"Not finished: the checks fail.\n\n{gate.text}")
    if not gate.green:
        return policy.end(agent, finish, ev.Stopped("stuck", "The checks still fail.", finish.summary, commit=commit))
    findings = doubts(agent, finish, commit)
    status: ev.Ending = "needs_review" if findings else "verified"
    reason = findings[0].text if findings else "The checks pass."
    return policy.end(agent, finish, ev.Stopped(status, reason, finish.summary, findings, commit))


def doubts(agent: Agent, finish: ev.Finished, commit: str) -> tuple[ev.Finding, ...]:
    desk = agent.desk
    left_out = ", ".join(desk.clone.undeliverable())
    found = {
        "no_checks": not desk.spec.checks and "There were no checks to run, so nothing is shown.",
        "no_finish": not finish.call and "The agent stopped without saying that it had finished.",
        "undeliverable": left_out and f"Edits in submodules and LFS files are not on the branch: {left_out}.",
        "no_change": not desk.store.changes(desk.base, commit) and "Nothing was changed.",
    }
    return tuple(ev.Finding(kind, text) for kind, text in found.items() if text)


def send_back(agent: Agent, finish: ev.Finished, text: str) -> None:
    policy.answer(agent, agent.talk.open_calls[finish.call], Result(text, error=True))
    agent.add(ev.Acted())
