"""Search by meaning, for when names fail."""

import threading
from contextlib import closing, suppress
from typing import Annotated

from agentdesk.harness import events as ev
from agentdesk.harness.agent import Agent
from agentdesk.harness.code.child import POLL_S, Child
from agentdesk.harness.code.repo_map import question
from agentdesk.harness.desk import Cancelled, Desk
from agentdesk.harness.tool import BadArguments, Mistake, Result, Tool, about, tool

MATCHES = 8
MAX_QUERY = 2000  # characters
PATIENCE_S = 60
TOPIC = "search by meaning"


def tools_for(desk: Desk) -> list[Tool]:
    """For a desk whose workspace is ready, since making one afresh stops the indexer."""
    if desk.options.search_by_meaning == "off":
        return []
    indexer = Indexer(desk)
    indexer.start()

    @tool(read_only=True, matches=MATCHES)
    def search_by_meaning(agent: Agent, query: Annotated[str, about("what the code does, in a sentence")]) -> Result:
        """Find the {matches} pieces of code closest in meaning, when you know no name to search for.
        It may lag behind your latest edits."""
        if not query.strip():
            raise BadArguments("The query is empty. Say what the code does.")
        with closing(Child("seeker", question(desk, query[:MAX_QUERY], MATCHES))) as child:
            answer = child.answer(PATIENCE_S, desk.safe_point)
        if answer.problem:
            alert(desk, answer.problem)
            raise Mistake("Search by meaning is not working on this machine, and the user is told. Use search.")
        if answer.partial:
            indexer.start()
        return Result(answer.text)

    return [search_by_meaning]


class Indexer:
    """Keeps at most one child at work on the index, until the desk is cleared."""

    def __init__(self, desk: Desk) -> None:
        self.desk, self.busy = desk, threading.Lock()

    def start(self) -> None:
        if self.busy.acquire(blocking=False):
            stop = threading.Event()
            thread = threading.Thread(target=self.work, args=(stop,), daemon=True)
            thread.start()
            self.desk.resources.callback(thread.join)
            self.desk.resources.callback(stop.set)

    def work(self, stop: threading.Event) -> None:
        def safe_point() -> None:
            if stop.is_set():
                raise Cancelled

        try:
            with suppress(Cancelled), closing(Child("seeker", question(self.desk))) as child:
                if problem := child.answer(PATIENCE_S, safe_point).problem:
                    alert(self.desk, problem)
                while child.process.poll() is None and not stop.wait(POLL_S):
                    pass
        finally:
            self.busy.release()


def alert(desk: Desk, problem: str) -> None:
    with desk.log.lock:
        if TOPIC not in desk.state.alerts:
            desk.log.add(ev.Alerted(TOPIC, f"The run goes on without search by meaning. {problem}", key=TOPIC))
