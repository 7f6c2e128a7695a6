"""`orchestrator`: a planner gives the requirements to workers in clones of their own, and the harness merges."""

from dataclasses import replace

from msgspec import Struct

from agentdesk.harness import assigning, briefing, roles
from agentdesk.harness import events as ev
from agentdesk.harness.agent import Agent
from agentdesk.harness.preparation import prepare
from agentdesk.harness.prompts import prompt
from agentdesk.harness.sandbox import cut
from agentdesk.harness.tool import Mistake, Result, tool
from agentdesk.harness.tools.ask import ask
from agentdesk.harness.tools.finish import finish
from agentdesk.harness.tools.notes import notes
from agentdesk.harness.workspace import readable
from agentdesk.harness.workspace.landing import merge

from .bench import Bench

CHECKS = "checks"  # stands for the task itself, and for whatever a `finish` brings back
MAX_WORKERS = 24  # in a run
AT_ONCE = 3
WORKER_TURNS = 150
MAX_SUMMARY = 3000  # characters


class Task(Struct, frozen=True):
    requirement: str
    task: str


@tool(repeatable=True, checks=CHECKS)
def assign(agent: Agent, tasks: tuple[Task, ...]) -> Result:
    """Give each task to a worker in a clone of its own, wait for them, and merge their work.
    requirement is the unmet one that the task serves: R1, R2… or "{checks}".
    """
    desk, state = agent.desk, agent.desk.state
    if agent.call not in state.merges:
        mine = [id for id, given in state.assigned.items() if given.parent == agent.call]
        workers, start = mine or hire(agent, tasks), state.checkpoint or desk.base
        done = assigning.side_by_side(
            desk, lambda id: work(Bench(desk, id, start), id), workers, 1 if desk.services else AT_ONCE
        )
        agent.save(merged(agent, start, tasks, done))
        prepare(desk)
    return Result(state.merges[agent.call].text)


def unmet(agent: Agent) -> list[str]:
    return [name for name in (*dict(agent.desk.spec.numbered()), CHECKS) if name not in agent.desk.state.met]


def named(task: Task) -> str:
    return CHECKS if task.requirement.strip().lower() == CHECKS else task.requirement.strip().upper()


def hire(agent: Agent, tasks: tuple[Task, ...]) -> list[str]:
    state, left = agent.desk.state, unmet(agent)
    count = sum(given.role == "worker" for given in state.assigned.values())
    if not tasks or any(named(task) not in left for task in tasks):
        raise Mistake(
            f"Each task must serve an unmet requirement. Unmet: {', '.join(left) or 'none, so call `finish`'}."
        )
    if count + len(tasks) > MAX_WORKERS:
        raise Mistake(f"A run has at most {MAX_WORKERS} workers, and {count} are used. Assign fewer, or `finish`.")
    ids = [f"worker-{count + n + 1}" for n in range(len(tasks))]
    given = [
        ev.Assigned("worker", f"{named(t)}: {t.task}", agent.call, agent=id) for id, t in zip(ids, tasks, strict=True)
    ]
    agent.desk.log.save(*given)
    return ids


def work(bench: Bench, id: str) -> tuple[ev.Stopped, str]:
    with bench.resources:
        bench.prepare()
        return assigning.run(bench, id), bench.checkpoint()


def merged(agent: Agent, commit: str, tasks: tuple[Task, ...], done: list[tuple[ev.Stopped, str]]) -> ev.Merged:
    desk, start = agent.desk, commit
    lines, failed = [], set[str]()
    for task, (stopped, theirs) in zip(tasks, done, strict=True):
        result = merge(desk.store, commit, theirs)
        if result.conflicts:
            fault = f"Not merged: it conflicts in {readable(', '.join(result.conflicts))}. Assign it again."
        elif desk.store.tree(theirs) == desk.store.tree(start):
            fault = "It changed nothing."
        else:
            fault = stopped.reason and f"Merged, but unfinished. {stopped.reason}"
            commit = desk.store.record(desk.order.name, result.tree, (desk.base, commit))
        failed.update([named(task)] * bool(fault))
        lines.append(f"{named(task)}: {fault or 'Merged.'}\n{cut(stopped.summary, MAX_SUMMARY)}")
    return ev.Merged(agent.call, commit, tuple(sorted(set(map(named, tasks)) - failed)), "\n\n".join(lines))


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
