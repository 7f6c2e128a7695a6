"""Merges the work of the orchestrator's workers into the run's."""

import shlex
from contextlib import closing
from dataclasses import dataclass

from agentdesk.harness import events as ev
from agentdesk.harness.errors import UserError
from agentdesk.harness.session import left_out
from agentdesk.harness.session.workspace import Workspace
from agentdesk.harness.state.agents import Agents
from agentdesk.harness.text import cut
from agentdesk.harness.workspace import readable
from agentdesk.harness.workspace.history import merge

from .worker_workspace import WorkerWorkspace

MAX_SUMMARY = 3000  # characters


@dataclass(frozen=True)
class Outcome:
    """The result of one worker."""

    worker: str
    stopped: ev.Stopped
    commit: str
    omissions: list[ev.Omission]


def merge_unfinished(main: Workspace) -> None:
    """Merges what workers have done so far, when the run is stopped while they are at work."""
    agents = main.log.state.agents
    workers = {id: given.parent for id, given in agents.assigned.items() if given.role == "worker"}
    for call in agents.conversations[ev.MAIN].open_calls:
        if call in workers.values() and call not in agents.merges:
            merge_all(main, call, [interrupted(main, id) for id in workers if workers[id] == call])


def interrupted(main: Workspace, id: str) -> Outcome:
    agents = main.log.state.agents
    stopped = agents.conversations[id].last
    assert isinstance(stopped, ev.Stopped), "every agent is stopped before the run ends"
    try:
        with closing(WorkerWorkspace(main, id)) as workspace:
            return Outcome(id, stopped, *workspace.hand_in())
    except (UserError, OSError) as error:
        omission = ev.Omission(
            f"the edits of {id}", f"they could not be committed ({error})", requirement_served(agents, id)
        )
        return Outcome(id, stopped, main.head, [omission])


def requirement_served(agents: Agents, worker: str) -> str:
    return agents.assigned[worker].task.partition(":")[0]


def merge_all(main: Workspace, call: str, outcomes: list[Outcome]) -> None:
    """Merges each worker's commit in turn, and records what the planner is told about it."""
    agents, start = main.log.state.agents, main.head
    commit, lines, failed, omissions = start, [], set[str](), list[ev.Omission]()
    for outcome in outcomes:
        name, stopped = requirement_served(agents, outcome.worker), outcome.stopped
        result = merge(main.store, commit, outcome.commit)
        if result.conflicts:
            fault = f"Not merged: it conflicts in {readable(', '.join(result.conflicts))}. Assign it again."
            omissions += unmerged(main, outcome, name)
        elif main.store.tree(outcome.commit) == main.store.tree(start):
            fault = "It changed nothing."
        else:
            fault = stopped.reason and f"Merged, but unfinished. {stopped.reason}"
            commit = main.store.record(main.config.name, result.tree, (main.base, commit))
        missing = [finding.text for finding in left_out.findings(main, outcome.omissions) if finding.doubt]
        omissions += outcome.omissions
        failed.update([name] * bool(fault or missing))
        lines.append(f"{name}: {' '.join([fault or 'Merged.', *missing])}\n{cut(stopped.summary, MAX_SUMMARY)}")
    met = tuple(sorted({requirement_served(agents, outcome.worker) for outcome in outcomes} - failed))
    lost = [ev.LeftOut(tuple(omissions))] if omissions else []
    main.log.save(*lost, ev.WorkersMerged(call, commit, met, "\n\n".join(lines)))


def unmerged(main: Workspace, outcome: Outcome, requirement: str) -> list[ev.Omission]:
    fetch = shlex.join(["git", "fetch", str(main.store.folder), f"refs/kept/{main.store.keep(outcome.commit)}"])
    why = f"the work of {outcome.worker} conflicts with another worker's (`{fetch}` gets it)"
    changes = main.store.changes(main.head, outcome.commit)
    return [ev.Omission(readable(change.path), why, requirement) for change in changes]
