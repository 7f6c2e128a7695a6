"""The `report` tool, with which a reviewer gives its findings."""

from typing import Annotated

from msgspec import Struct

from agentdesk.harness import events as ev
from agentdesk.harness.agent import Agent
from agentdesk.harness.agent.tool import BadArguments, about, tool
from agentdesk.harness.events.evidence import Trace
from agentdesk.harness.text import clean, cut

MAX_FINDINGS = 10
MAX_TEXT = 600  # characters
MAX_COMMAND = 4000


class Fault(Struct, frozen=True):
    text: str
    path: str = ""
    line: int = 0
    command: Annotated[str, about("self-contained; prints the fault, and exits 0 only once it is fixed")] = ""


@tool(repeatable=True)
def report(
    agent: Agent,
    findings: tuple[Fault, ...],
    settled: Annotated[tuple[int, ...], about("numbers of earlier findings that no longer hold")] = (),
    traced: Annotated[tuple[Trace, ...], about("requirements (R1, ...) that you saw met, and how you saw it")] = (),
) -> ev.Stopped:
    """End the review. Each finding is one sentence that says what is wrong, with its place."""
    if any(len(fault.command) > MAX_COMMAND or "\0" in fault.command for fault in findings):
        raise BadArguments(f"A finding's command must be text of at most {MAX_COMMAND} characters.")
    found = [
        ev.Finding("review", cut(clean(f.text), MAX_TEXT), clean(f.path), max(f.line, 0), command=f.command.strip())
        for f in findings[:MAX_FINDINGS]
    ]
    hows = {trace.requirement.strip().upper(): cut(clean(trace.how).strip(), MAX_TEXT) for trace in traced}
    traces = [Trace(number, hows[number]) for number, _ in agent.ctx.spec.numbered() if hows.get(number)]
    return ev.Stopped("needs_review", "", findings=tuple(found), settled=settled, traced=tuple(traces))
