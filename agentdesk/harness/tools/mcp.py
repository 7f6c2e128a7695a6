from agentdesk.harness.desk import Desk
from agentdesk.harness.tool import Tool


def tools_for(desk: Desk) -> list[Tool]:
    return []
