"""`orchestrator`: a planner gives the requirements to workers in clones of their own, and the harness merges."""

import shlex
from dataclasses import dataclass, replace

from msgspec import Struct

from agentdesk.harness import assigning, briefing, left_out, roles
from agentdesk.harness import events as ev
from agentdesk.harness.agent import Agent
from agentdesk.harness.desk import Desk
from agentdesk.harness.errors import Problem
from agentdesk.harness.preparation import prepare
from agentdesk.harness.prompts import prompt
from agentdesk.harness.sandbox import cut
from agentdesk.harness.tool import Mistake, Result, tool
from agentdesk.harness.tools.ask import ask
from agentdesk.harness.tools.finish import finish
from agentdesk.harness.tools.notes import notes
from agentdesk.harness.workspace import readable
from agentdesk.harness.workspace.history import merge

from .bench import Bench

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
    """What a worker hands in."""

    worker: str
    stopped: ev.Stopped
    commit: str
    omissions: list[ev.Omission]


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
            desk,
            lambda id: assigning.through_restarts(desk, lambda: work(Bench(desk, id, start), id)),
            workers,
            1 if desk.services else AT_ONCE,
        )
        merge_all(desk, agent.call, start, done)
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


def work(bench: Bench, id: str) -> Outcome:
    with bench.resources:
        bench.prepare()
        return Outcome(id, assigning.run(bench, id), *bench.hand_in())


def merge_unfinished(desk: Desk) -> None:
    """For a run that is stopped while workers are at work: what they have done so far goes on its branch."""
    state = desk.state
    workers = {id: given.parent for id, given in state.assigned.items() if given.role == "worker"}
    for call in state.talks[ev.MAIN].open_calls:
        if call in workers.values() and call not in state.merges:
            start, mine = state.checkpoint or desk.base, [id for id in workers if workers[id] == call]
            merge_all(desk, call, start, [interrupted(Bench(desk, id, start), id) for id in mine])


def interrupted(bench: Bench, id: str) -> Outcome:
    stopped = bench.state.talks[id].last
    assert isinstance(stopped, ev.Stopped), "every agent is stopped before the run ends"
    try:
        with bench.resources:
            return Outcome(id, stopped, *bench.hand_in())
    except (Problem, OSError) as error:
        omission = ev.Omission(f"the edits of {id}", f"they could not be committed ({error})", served(bench, id))
        return Outcome(id, stopped, bench.first, [omission])


def served(desk: Desk, worker: str) -> str:
    return desk.state.assigned[worker].task.partition(":")[0]


def merge_all(desk: Desk, call: str, start: str, outcomes: list[Outcome]) -> None:
    commit, lines, failed, omissions = start, [], set[str](), list[ev.Omission]()
    for outcome in outcomes:
        name, stopped = served(desk, outcome.worker), outcome.stopped
        result = merge(desk.store, commit, outcome.commit)
        if result.conflicts:
            fault = f"Not merged: it conflicts in {readable(', '.join(result.conflicts))}. Assign it again."
            omissions += unmerged(desk, start, outcome)
        elif desk.store.tree(outcome.commit) == desk.store.tree(start):
            fault = "It changed nothing."
        else:
            fault = stopped.reason and f"Merged, but unfinished. {stopped.reason}"
            commit = desk.store.record(desk.order.name, result.tree, (desk.base, commit))
        missing = [finding.text for finding in left_out.findings(desk, outcome.omissions) if finding.doubt]
        omissions += outcome.omissions
        failed.update([name] * bool(fault or missing))
        lines.append(f"{name}: {' '.join([fault or 'Merged.', *missing])}\n{cut(stopped.summary, MAX_SUMMARY)}")
    met = tuple(sorted({served(desk, outcome.worker) for outcome in outcomes} - failed))
    lost = [ev.LeftOut(tuple(omissions))] if omissions else []
    desk.log.save(*lost, ev.Merged(call, commit, met, "\n\n".join(lines)))


def unmerged(desk: Desk, start: str, outcome: Outcome) -> list[ev.Omission]:
    fetch = shlex.join(["git", "fetch", str(desk.store.folder), f"refs/kept/{desk.store.keep(outcome.commit)}"])
    why = f"the work of {outcome.worker} conflicts with another worker's (`{fetch}` gets it)"
    changes = desk.store.changes(start, outcome.commit)
    return [ev.Omission(readable(change.path), why, served(desk, outcome.worker)) for change in changes]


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
