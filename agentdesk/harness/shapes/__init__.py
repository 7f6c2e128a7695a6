"""The shapes of a run. Each is a role for the same loop, with the same verdict, budgets and recovery."""

from dataclasses import replace

from agentdesk.harness import roles
from agentdesk.harness.agent import Role
from agentdesk.harness.desk import Desk
from agentdesk.harness.tools import language, mcp, meaning

from . import orchestrator, plan, ralph

MAX_TOOLS = 20
SHAPES = {
    "react": roles.MAIN,
    "plan": plan.PLAN,
    "architect": plan.ARCHITECT,
    "ralph": ralph.RALPH,
    "orchestrator": orchestrator.ORCHESTRATOR,
}
ASSIGNABLE = {
    "reader": roles.READER,
    "writer": roles.WRITER,
    "reviewer": roles.REVIEWER,
    "planner": plan.PLANNER,
    "worker": orchestrator.WORKER,
}


def main_role(desk: Desk) -> Role:
    """With the tools that the run's options and its project add."""
    role = SHAPES[desk.options.shape]
    if "bash" not in role.tools:
        return role
    tools = {**role.tools, **roles.named(*meaning.tools_for(desk), *language.tools_for(desk), *mcp.tools_for(desk))}
    assert len(tools) <= MAX_TOOLS
    return replace(role, tools=tools, after_edits=language.after_edits)
