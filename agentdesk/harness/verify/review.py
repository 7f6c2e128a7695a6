"""A reader with a fresh context, for what code cannot see. It can lower a verdict and never raise one."""

from agentdesk.harness import events as ev
from agentdesk.harness.agent import Agent
from agentdesk.harness.agent.subagents import consult
from agentdesk.harness.events.evidence import Finding
from agentdesk.harness.text import cut

from .case import Case

MAX_PART = 6000  # characters


def review(agent: Agent, case: Case, judged: ev.EvidenceChecked) -> tuple[Finding, ...]:
    stopped = consult(agent, "reviewer", dossier(case, judged))
    return (
        (Finding("no_review", f"The review did not finish. {stopped.reason}"),) if stopped.reason else stopped.findings
    )


def dossier(case: Case, judged: ev.EvidenceChecked) -> str:
    state = case.ctx.state
    claims = [
        f"- {ruling.requirement} {ruling.text} [{ruling.verdict}]"
        + "".join(
            f"\n  {e.kind} {e.name}{f' (before the work: {e.on_base})' * bool(e.on_base)}" for e in ruling.exhibits
        )
        for ruling in judged.claims
    ]
    parts = {
        f"The agent's summary of commit {case.commit[:12]}": case.finish.summary,
        "Its claims": "\n".join(claims),
        "Tests that it changed": "\n".join(f"- {test.name}: {test.why}" for test in judged.changed_tests),
        # Also so that a review from before the user wrote is not taken for this one.
        "Messages from the user": str(sum(isinstance(said, ev.Message) for said in state.dialogue.entries) or ""),
        "Open on its todo list": "\n".join(f"- {item.text}" for item in state.memory.todo if item.status != "done"),
    }
    return "\n\n".join(f"{title}:\n{cut(text, MAX_PART)}" for title, text in parts.items() if text)
