from agentdesk.harness.desk import Desk
from agentdesk.harness.events import Edit
from agentdesk.harness.tool import Tool


def tools_for(desk: Desk) -> list[Tool]:
    return []


def after_edits(desk: Desk, edits: tuple[Edit, ...]) -> str:
    return ""
