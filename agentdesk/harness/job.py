"""A run from wherever its log stands to its next ending or pause."""

import logging
from contextlib import suppress

from msgspec.structs import replace

from . import checkpoints, left_out, policy, roles, shapes
from . import events as ev
from .agent import Agent
from .assigning import through_restarts
from .desk import Cancelled, Desk, Park, Rewinding
from .ending import deliver
from .errors import Problem
from .journal import LeaseLost
from .loop import drive
from .preparation import arrive, prepare
from .sandbox import kill_sandbox
from .shapes.orchestrator import merge_unfinished

logger = logging.getLogger(__name__)


def work(desk: Desk, fail: str = "") -> None:
    """With `fail`, the run is only ended, for that reason."""
    journey = desk.order.journey
    for jail in desk.state.jails:  # the sandbox of a frozen worker keeps writing
        if not (journey and jail in journey.foreign_jails):
            kill_sandbox(jail.pid, jail.started)
    for id, lost in list(desk.state.in_flight.items()):
        desk.log.add(
            ev.RequestFailed("lost", "The worker died before the reply was stored.", usd=lost.if_lost, agent=id)
        )
    desk.start = lambda at, id: drive(Agent(at, shapes.ASSIGNABLE[desk.state.assigned[id].role], id))
    try:
        with desk.resources, checkpoints.pushed(desk):
            last = conclude(Agent(desk, roles.MAIN), fail)
            checkpoints.hand_over(desk, last)
        desk.log.save(last)  # this frees the lease, so the sandbox is gone first
        checkpoints.withdraw(desk, last)
    except LeaseLost:
        logger.warning("Run %s has another owner now.", desk.order.name)


def conclude(agent: Agent, fail: str) -> ev.Ended | ev.Parked:
    try:
        take_over(agent)
        if fail:
            raise Problem(fail)
        return deliver(agent.desk, proceed(agent))
    except Park as park:
        return park.event
    except LeaseLost:
        raise
    except Cancelled:
        stopped = ev.Stopped("cancelled", "You cancelled it.")
    except Problem as problem:
        stopped = ev.Stopped("failed", str(problem))
    except Exception as error:
        logger.exception("Run %s failed.", agent.desk.order.name)
        stopped = ev.Stopped("failed", f"agentdesk hit an error of its own: {error!r}")
    for id in agent.desk.state.assigned:
        if not isinstance(agent.desk.state.talks[id].last, ev.Stopped):
            agent.desk.log.add(replace(stopped, agent=id))
    stopped = replace(stopped, findings=gather_work(agent.desk))
    policy.refuse_open_calls(agent, "The run was stopped before this call returned.")
    agent.save(stopped)
    return deliver(agent.desk, stopped)


def gather_work(desk: Desk) -> tuple[ev.Finding, ...]:
    """Merges what workers had done when the run was stopped, and names what stays off the branch."""
    try:
        merge_unfinished(desk)
        # With a workspace, the ending names these together with the workspace's own.
        return () if desk.is_ready else tuple(left_out.findings(desk, left_out.in_log(desk)))
    except Problem as problem:
        return (ev.Finding(left_out.KIND, f"Some of the work may not be on the branch: {problem}"),)


def take_over(agent: Agent) -> None:
    try:
        arrive(agent.desk)
    except Park:
        reopen(agent)
        with suppress(Rewinding):
            agent.desk.read_inbox()  # an unread letter would wake it again at once
        raise


def reopen(agent: Agent) -> None:
    desk = agent.desk
    if desk.state.ended:
        agent.add(ev.Continued())
        with suppress(Rewinding):
            desk.read_inbox()


def proceed(agent: Agent) -> ev.Stopped:
    desk = agent.desk
    reopen(agent)
    if isinstance(stopped := agent.talk.last, ev.Stopped):  # only its delivery was cut short
        return stopped
    return through_restarts(desk, lambda: go_on(desk))


def go_on(desk: Desk) -> ev.Stopped:
    while True:
        with suppress(Rewinding):
            desk.read_inbox()
            prepare(desk)
            return drive(Agent(desk, shapes.main_role(desk)))
