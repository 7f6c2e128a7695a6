"""Running agents other than the main one."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from . import events as ev
from .desk import Desk
from .errors import Problem
from .restarts import SandboxDied, restarting

AT_ONCE = 5
T = TypeVar("T")
R = TypeVar("R")


def consult(desk: Desk, role: str, task: str) -> ev.Stopped:
    """The same task is not done twice, unless the first try broke off."""

    def broke_off(id: str) -> bool:
        last = desk.state.talks[id].last
        # Only a reviewer's silence is an answer.
        return isinstance(last, ev.Stopped) and bool(last.reason or (role != "reviewer" and not last.summary.strip()))

    earlier = {id: given.task for id, given in desk.state.assigned.items() if given.role == role}
    id = next((id for id, given in earlier.items() if given == task and not broke_off(id)), "")
    if not id:
        id = f"{role}-{len(earlier) + 1}"
        desk.log.save(ev.Assigned(role, task, agent=id))
    return run(desk, id)


def run(desk: Desk, id: str) -> ev.Stopped:
    """What fails one agent does not fail the run."""
    try:
        return desk.start(desk, id)
    except Problem as problem:
        desk.log.add(stopped := ev.Stopped("failed", str(problem), agent=id))
        return stopped
    finally:
        desk.state.in_flight.pop(id, None)  # or an error would leave its siblings waiting for the money


def through_restarts(desk: Desk, work: Callable[[], R]) -> R:
    """Calls `work`, which goes on from wherever the log stands, again after each death of a sandbox."""

    def attempt() -> R:
        try:
            return work()
        except SandboxDied:
            desk.log.commit()  # a new owner kills the old one's sandbox, and then nothing may be touched
            raise

    return restarting(attempt, progress=lambda: (desk.state.tally.turns, bool(desk.state.baseline)))


def side_by_side(desk: Desk, do: Callable[[T], R], things: Sequence[T], at_once: int = AT_ONCE) -> list[R]:
    def in_thread(thing: T) -> R:
        try:
            return do(thing)
        finally:
            desk.order.release()

    _ = desk.sandbox, desk.model  # opened once, by the thread that outlives them
    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(in_thread, things))
