"""`plan` and `architect`: a planner that only reads decides what is to be done, and another agent does it."""

from dataclasses import replace

from agentdesk.harness import briefing, roles
from agentdesk.harness import events as ev
from agentdesk.harness.agent import Agent, Role
from agentdesk.harness.asking import is_yes, pose
from agentdesk.harness.assigning import consult
from agentdesk.harness.desk import Park
from agentdesk.harness.errors import Problem
from agentdesk.harness.prompts import prompt
from agentdesk.harness.sandbox import cut

PLANNER_TURNS = 40
MAX_PLAN = 12_000  # characters
EDITOR_MODEL = "claude-sonnet-5-6"


def plan_first(agent: Agent) -> None:
    """An answer that is not a plain yes is what the next plan has to meet."""
    state = agent.desk.state
    while not agent.talk.opened:
        call = f"plan-{len(state.plans)}"
        answer = state.answers.get(call, "")
        if not state.plans or (answer and not is_yes(answer)):
            task = f"Write plan {len(state.plans) + 1}." + " Meet what the user said of the last." * bool(answer)
            stopped = consult(agent.desk, "planner", task)
            if stopped.status == "out_of_budget" and not stopped.summary.strip():
                agent.add(stopped)
                return
            if not stopped.summary.strip():
                raise Problem(f"The planner wrote no plan. {stopped.reason}".strip())
            agent.save(ev.Planned(cut(stopped.summary, MAX_PLAN)))
        elif answer or agent.desk.options.approve_plan == "off":
            return
        else:
            question = f"Approve this plan, or say what to change.\n\n{state.plans[-1]}"
            pose(agent, ev.Asked(call, question, ("Approve",), about="plan"))
            raise Park(ev.Parked("waiting", "Its plan waits for your approval."))


def plan_and_advise(agent: Agent) -> None:
    """What comes back from a `finish` goes to the planner too."""
    plan_first(agent)
    talk = agent.talk
    if talk.rejected and (topic := f"advice {talk.turns}") not in talk.topics:
        task = (
            f"After turn {talk.turns} the editor's work came back. Read it, and say what to change.\n\n{talk.rejected}"
        )
        advice = consult(agent.desk, "planner", task).summary.strip()
        agent.tell(f"From the planner:\n{cut(advice, MAX_PLAN) or 'Mend it as you think best.'}", topic)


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
