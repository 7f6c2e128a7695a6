"""`orchestrator`: a planner gives the requirements to workers in clones of their own, and the harness merges."""

from contextlib import closing
from dataclasses import replace

from msgspec import Struct

from agentdesk.harness import events as ev
from agentdesk.harness import roles
from agentdesk.harness.agent import Agent, subagents
from agentdesk.harness.agent.tool import Result, ToolError, tool
from agentdesk.harness.context import briefing
from agentdesk.harness.prompts import prompt
from agentdesk.harness.session.setup import prepare
from agentdesk.harness.tools.ask import ask
from agentdesk.harness.tools.finish import finish
from agentdesk.harness.tools.notes import notes

from .merging import Outcome, merge_all
from .worker_workspace import WorkerWorkspace

CHECKS = "checks"  # stands for the task itself, and for whatever a `finish` brings back
MAX_WORKERS = 24  # in a run
AT_ONCE = 3
WORKER_TURNS = 150


class Task(Struct, frozen=True):
    requirement: str
    task: str


@tool(repeatable=True, checks=CHECKS)
def assign(agent: Agent, tasks: tuple[Task, ...]) -> Result:
    """Give each task to a worker in a clone of its own, wait for them, and merge their work.
    requirement is the unmet one that the task serves: R1, R2… or "{checks}".
    """
    ctx, state = agent.ctx, agent.state
    if agent.call not in state.agents.merges:
        mine = [id for id, given in state.agents.assigned.items() if given.parent == agent.call]
        workers = mine or start_workers(agent, tasks)
        done = subagents.side_by_side(
            ctx,
            lambda id: subagents.through_restarts(ctx.log, lambda: work(agent, id)),
            workers,
            1 if ctx.sandboxes.services else AT_ONCE,
        )
        merge_all(agent.workspace, agent.call, done)
        prepare(agent.workspace)
    return Result(state.agents.merges[agent.call].text)


def unmet(agent: Agent) -> list[str]:
    return [name for name in (*dict(agent.ctx.spec.numbered()), CHECKS) if name not in agent.state.agents.met]


def requirement_of(task: Task) -> str:
    return CHECKS if task.requirement.strip().lower() == CHECKS else task.requirement.strip().upper()


def start_workers(agent: Agent, tasks: tuple[Task, ...]) -> list[str]:
    state, left = agent.state, unmet(agent)
    count = sum(given.role == "worker" for given in state.agents.assigned.values())
    if not tasks or any(requirement_of(task) not in left for task in tasks):
        raise ToolError(
            f"Each task must serve an unmet requirement. Unmet: {', '.join(left) or 'none, so call `finish`'}."
        )
    if count + len(tasks) > MAX_WORKERS:
        raise ToolError(f"A run has at most {MAX_WORKERS} workers, and {count} are used. Assign fewer, or `finish`.")
    ids = [f"worker-{count + n + 1}" for n in range(len(tasks))]
    given = [
        ev.AgentStarted("worker", f"{requirement_of(t)}: {t.task}", agent.call, agent=id)
        for id, t in zip(ids, tasks, strict=True)
    ]
    agent.log.save(*given)
    return ids


def work(planner: Agent, id: str) -> Outcome:
    with closing(WorkerWorkspace(planner.workspace, id)) as workspace:
        workspace.prepare()
        ctx = planner.ctx.with_workspace(workspace)
        return Outcome(id, subagents.run(replace(planner, ctx=ctx), id), *workspace.hand_in())


ORCHESTRATOR = replace(
    roles.MAIN,
    name="planner",
    system=prompt("orchestrator"),
    tools=roles.named(*roles.READING, assign, notes, ask, finish),
)
WORKER = replace(
    roles.WRITER,
    name="editor",
    tools=roles.named(*roles.WORKING),
    briefing=briefing.for_helper,
    model=lambda options: options.editor_model or options.model,
    max_turns=WORKER_TURNS,
)
