"""`plan` and `architect`: a planner that only reads decides what is to be done, and another agent does it."""

from dataclasses import replace

from agentdesk.harness import events as ev
from agentdesk.harness import roles
from agentdesk.harness.agent import Agent, Role
from agentdesk.harness.agent.questions import is_yes, pose
from agentdesk.harness.agent.subagents import consult
from agentdesk.harness.context import briefing
from agentdesk.harness.errors import UserError
from agentdesk.harness.prompts import prompt
from agentdesk.harness.session.cancellation import Suspend
from agentdesk.harness.text import cut

PLANNER_TURNS = 40
MAX_PLAN = 12_000  # characters
EDITOR_MODEL = "claude-sonnet-5-6"


def plan_first(agent: Agent) -> None:
    """Gets a plan before the work starts. Any answer but a plain yes leads to a new plan that takes it into account."""
    state = agent.state
    while not agent.conversation.opened:
        call = f"plan-{len(state.memory.plans)}"
        answer = state.dialogue.answers.get(call, "")
        if not state.memory.plans or (answer and not is_yes(answer)):
            task = f"Write plan {len(state.memory.plans) + 1}." + " Meet what the user said of the last." * bool(answer)
            stopped = consult(agent, "planner", task)
            if stopped.status == "out_of_budget" and not stopped.summary.strip():
                agent.add(stopped)
                return
            if not stopped.summary.strip():
                raise UserError(f"The planner wrote no plan. {stopped.reason}".strip())
            agent.save(ev.PlanWritten(cut(stopped.summary, MAX_PLAN)))
        elif answer or agent.options.approve_plan == "off":
            return
        else:
            question = f"Approve this plan, or say what to change.\n\n{state.memory.plans[-1]}"
            pose(agent, ev.QuestionAsked(call, question, ("Approve",), about="plan"))
            raise Suspend(ev.RunSuspended("waiting", "Its plan waits for your approval."))


def plan_and_advise(agent: Agent) -> None:
    """Plans first, and asks the planner for advice whenever a `finish` is rejected."""
    plan_first(agent)
    conversation = agent.conversation
    if conversation.rejected and (topic := f"advice {conversation.turns}") not in conversation.topics:
        came_back = f"After turn {conversation.turns} the editor's work came back."
        task = f"{came_back} Read it, and say what to change.\n\n{conversation.rejected}"
        advice = consult(agent, "planner", task).summary.strip()
        agent.tell(f"From the planner:\n{cut(advice, MAX_PLAN) or 'Fix it as you think best.'}", topic)


PLANNER = Role(
    "planner",
    prompt("planner"),
    roles.named(*roles.READING),
    briefing.for_helper,
    roles.hand_back,
    max_turns=PLANNER_TURNS,
)
PLAN = replace(roles.MAIN, between=plan_first)
ARCHITECT = replace(
    roles.MAIN,
    name="editor",
    system=f"{roles.MAIN.system}\n\nA planner has decided how. Carry out its plan; where that is wrong, say so.",
    tools={name: tool for name, tool in roles.MAIN.tools.items() if name != "delegate"},
    model=lambda options: options.editor_model or (EDITOR_MODEL if "opus" in options.model else options.model),
    between=plan_and_advise,
)
