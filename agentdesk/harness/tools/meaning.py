"""Search by meaning, for when names fail."""

import threading
from contextlib import closing, suppress
from typing import Annotated

from agentdesk.harness import events as ev
from agentdesk.harness.agent import Agent
from agentdesk.harness.agent.tool import BadArguments, Result, Tool, ToolError, about, tool
from agentdesk.harness.code.child import POLL_S, Child
from agentdesk.harness.code.repo_map import question
from agentdesk.harness.session.cancellation import Cancelled
from agentdesk.harness.session.run_context import RunContext

MATCHES = 8
MAX_QUERY = 2000  # characters
PATIENCE_S = 60
TOPIC = "search by meaning"


def tools_for(ctx: RunContext) -> list[Tool]:
    """For a desk whose workspace is ready, since making one afresh stops the indexer."""
    if ctx.options.search_by_meaning == "off":
        return []
    indexer = Indexer(ctx)
    indexer.start()

    @tool(read_only=True, matches=MATCHES)
    def search_by_meaning(agent: Agent, query: Annotated[str, about("what the code does, in a sentence")]) -> Result:
        """Find the {matches} pieces of code closest in meaning, when you know no name to search for.
        It may lag behind your latest edits."""
        if not query.strip():
            raise BadArguments("The query is empty. Say what the code does.")
        with closing(Child("seeker", question(ctx, query[:MAX_QUERY], MATCHES))) as child:
            answer = child.answer(PATIENCE_S, ctx.cancellation.safe_point)
        if answer.problem:
            alert(ctx, answer.problem)
            raise ToolError("Search by meaning is not working on this machine, and the user is told. Use search.")
        if answer.partial:
            indexer.start()
        return Result(answer.text)

    return [search_by_meaning]


class Indexer:
    """Keeps at most one child at work on the index, until the desk is cleared."""

    def __init__(self, ctx: RunContext) -> None:
        self.ctx, self.busy = ctx, threading.Lock()

    def start(self) -> None:
        if self.busy.acquire(blocking=False):
            stop = threading.Event()
            thread = threading.Thread(target=self.work, args=(stop,), daemon=True)
            thread.start()
            self.ctx.workspace.resources.callback(thread.join)
            self.ctx.workspace.resources.callback(stop.set)

    def work(self, stop: threading.Event) -> None:
        def safe_point() -> None:
            if stop.is_set():
                raise Cancelled

        try:
            with suppress(Cancelled), closing(Child("seeker", question(self.ctx))) as child:
                if problem := child.answer(PATIENCE_S, safe_point).problem:
                    alert(self.ctx, problem)
                while child.process.poll() is None and not stop.wait(POLL_S):
                    pass
        finally:
            self.busy.release()


def alert(ctx: RunContext, problem: str) -> None:
    with ctx.log.lock:
        if TOPIC not in ctx.state.dialogue.alerts:
            ctx.log.add(ev.Alert(TOPIC, f"The run goes on without search by meaning. {problem}", key=TOPIC))
