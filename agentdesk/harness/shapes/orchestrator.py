"""`orchestrator`: a planner gives the requirements to workers in clones of their own, and the harness merges."""

import shlex
from contextlib import closing
from dataclasses import dataclass, replace

from msgspec import Struct

from agentdesk.harness import events as ev
from agentdesk.harness import roles
from agentdesk.harness.agent import Agent, subagents
from agentdesk.harness.agent.tool import Result, ToolError, tool
from agentdesk.harness.context import briefing
from agentdesk.harness.errors import UserError
from agentdesk.harness.prompts import prompt
from agentdesk.harness.session import left_out
from agentdesk.harness.session.run_context import RunContext
from agentdesk.harness.session.setup import prepare
from agentdesk.harness.session.workspace import Workspace
from agentdesk.harness.state.agents import Agents
from agentdesk.harness.text import cut
from agentdesk.harness.tools.ask import ask
from agentdesk.harness.tools.finish import finish
from agentdesk.harness.tools.notes import notes
from agentdesk.harness.workspace import readable
from agentdesk.harness.workspace.history import merge

from .worker_context import WorkerWorkspace, prepare_worker

CHECKS = "checks"  # stands for the task itself, and for whatever a `finish` brings back
MAX_WORKERS = 24  # in a run
AT_ONCE = 3
WORKER_TURNS = 150
MAX_SUMMARY = 3000  # characters


class Task(Struct, frozen=True):
    requirement: str
    task: str


@dataclass(frozen=True)
class Outcome:
    """The result of one worker."""

    worker: str
    stopped: ev.Stopped
    commit: str
    omissions: list[ev.Omission]


@tool(repeatable=True, checks=CHECKS)
def assign(agent: Agent, tasks: tuple[Task, ...]) -> Result:
    """Give each task to a worker in a clone of its own, wait for them, and merge their work.
    requirement is the unmet one that the task serves: R1, R2… or "{checks}".
    """
    ctx, state = agent.ctx, agent.state
    if agent.call not in state.agents.merges:
        mine = [id for id, given in state.agents.assigned.items() if given.parent == agent.call]
        workers, start = mine or start_workers(agent, tasks), ctx.workspace.head
        done = subagents.side_by_side(
            ctx,
            lambda id: subagents.through_restarts(ctx.log, lambda: work(agent, id)),
            workers,
            1 if ctx.sandboxes.services else AT_ONCE,
        )
        merge_all(ctx, agent.call, start, done)
        prepare(ctx)
    return Result(state.agents.merges[agent.call].text)


def unmet(agent: Agent) -> list[str]:
    return [name for name in (*dict(agent.ctx.spec.numbered()), CHECKS) if name not in agent.state.agents.met]


def named(task: Task) -> str:
    return CHECKS if task.requirement.strip().lower() == CHECKS else task.requirement.strip().upper()


def start_workers(agent: Agent, tasks: tuple[Task, ...]) -> list[str]:
    state, left = agent.state, unmet(agent)
    count = sum(given.role == "worker" for given in state.agents.assigned.values())
    if not tasks or any(named(task) not in left for task in tasks):
        raise ToolError(
            f"Each task must serve an unmet requirement. Unmet: {', '.join(left) or 'none, so call `finish`'}."
        )
    if count + len(tasks) > MAX_WORKERS:
        raise ToolError(f"A run has at most {MAX_WORKERS} workers, and {count} are used. Assign fewer, or `finish`.")
    ids = [f"worker-{count + n + 1}" for n in range(len(tasks))]
    given = [
        ev.AgentStarted("worker", f"{named(t)}: {t.task}", agent.call, agent=id)
        for id, t in zip(ids, tasks, strict=True)
    ]
    agent.log.save(*given)
    return ids


def work(planner: Agent, id: str) -> Outcome:
    with closing(WorkerWorkspace(planner.workspace, id)) as workspace:
        prepare_worker(ctx := planner.ctx.with_workspace(workspace))
        return Outcome(id, subagents.run(replace(planner, ctx=ctx), id), *workspace.hand_in())


def merge_unfinished(ctx: RunContext) -> None:
    """For a run that is stopped while workers are at work: what they have done so far goes on its branch."""
    state = ctx.state
    workers = {id: given.parent for id, given in state.agents.assigned.items() if given.role == "worker"}
    for call in state.agents.conversations[ev.MAIN].open_calls:
        if call in workers.values() and call not in state.agents.merges:
            start, mine = ctx.workspace.head, [id for id in workers if workers[id] == call]
            merge_all(ctx, call, start, [interrupted(ctx.workspace, id) for id in mine])


def interrupted(main: Workspace, id: str) -> Outcome:
    agents = main.log.state.agents
    stopped = agents.conversations[id].last
    assert isinstance(stopped, ev.Stopped), "every agent is stopped before the run ends"
    try:
        with closing(WorkerWorkspace(main, id)) as workspace:
            return Outcome(id, stopped, *workspace.hand_in())
    except (UserError, OSError) as error:
        omission = ev.Omission(f"the edits of {id}", f"they could not be committed ({error})", served(agents, id))
        return Outcome(id, stopped, main.head, [omission])


def served(agents: Agents, worker: str) -> str:
    return agents.assigned[worker].task.partition(":")[0]


def merge_all(ctx: RunContext, call: str, start: str, outcomes: list[Outcome]) -> None:
    commit, lines, failed, omissions = start, [], set[str](), list[ev.Omission]()
    for outcome in outcomes:
        name, stopped = served(ctx.state.agents, outcome.worker), outcome.stopped
        result = merge(ctx.store, commit, outcome.commit)
        if result.conflicts:
            fault = f"Not merged: it conflicts in {readable(', '.join(result.conflicts))}. Assign it again."
            omissions += unmerged(ctx, start, outcome)
        elif ctx.store.tree(outcome.commit) == ctx.store.tree(start):
            fault = "It changed nothing."
        else:
            fault = stopped.reason and f"Merged, but unfinished. {stopped.reason}"
            commit = ctx.store.record(ctx.config.name, result.tree, (ctx.workspace.base, commit))
        missing = [finding.text for finding in left_out.findings(ctx.workspace, outcome.omissions) if finding.doubt]
        omissions += outcome.omissions
        failed.update([name] * bool(fault or missing))
        lines.append(f"{name}: {' '.join([fault or 'Merged.', *missing])}\n{cut(stopped.summary, MAX_SUMMARY)}")
    met = tuple(sorted({served(ctx.state.agents, outcome.worker) for outcome in outcomes} - failed))
    lost = [ev.LeftOut(tuple(omissions))] if omissions else []
    ctx.log.save(*lost, ev.WorkersMerged(call, commit, met, "\n\n".join(lines)))


def unmerged(ctx: RunContext, start: str, outcome: Outcome) -> list[ev.Omission]:
    fetch = shlex.join(["git", "fetch", str(ctx.store.folder), f"refs/kept/{ctx.store.keep(outcome.commit)}"])
    why = f"the work of {outcome.worker} conflicts with another worker's (`{fetch}` gets it)"
    changes = ctx.store.changes(start, outcome.commit)
    return [ev.Omission(readable(change.path), why, served(ctx.state.agents, outcome.worker)) for change in changes]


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
