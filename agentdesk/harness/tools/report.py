"""The `report` tool, with which a reviewer gives its findings."""

from msgspec import Struct

from agentdesk.harness import events as ev
from agentdesk.harness.agent import Agent
from agentdesk.harness.agent.tool import tool
from agentdesk.harness.text import clean, cut

MAX_FINDINGS = 10
MAX_TEXT = 600  # characters


class Fault(Struct, frozen=True):
    text: str
    path: str = ""
    line: int = 0


@tool(repeatable=True)
def report(agent: Agent, findings: tuple[Fault, ...]) -> ev.Stopped:
    """End the review. Each finding is one sentence that says what is wrong, with its place."""
    found = [ev.Finding("review", cut(clean(f.text), MAX_TEXT), clean(f.path), max(f.line, 0)) for f in findings]
    return ev.Stopped("needs_review", "", findings=tuple(found[:MAX_FINDINGS]))
