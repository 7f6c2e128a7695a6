"""The run's agents: what each was assigned, its conversation and its monitor."""

from collections import defaultdict

from agentdesk.harness import events as ev
from agentdesk.harness.monitor import Monitor
from agentdesk.harness.spec.options import Options

from .conversation import Conversation


class Agents:
    def __init__(self, options: Options) -> None:
        self.conversations: defaultdict[str, Conversation] = defaultdict(Conversation)
        self.monitors: defaultdict[str, Monitor] = defaultdict(lambda: self._new_monitor(options))
        self.assigned: dict[str, ev.AgentStarted] = {}  # every agent but the main one
        self.merges: dict[str, ev.WorkersMerged] = {}  # by the call that assigned the workers
        self.met: set[str] = set()  # requirements that workers met since the last user message or rejected `finish`
        self._baseline: ev.BaselineRan | None = None

    def _new_monitor(self, options: Options) -> Monitor:
        monitor = Monitor(scope=options.scope, known_failures=options.known_failures, subfolder=options.subfolder)
        if self._baseline:
            monitor.apply(self._baseline)
        return monitor

    def apply(self, event: ev.Event) -> None:
        self.conversations[event.agent].apply(event)
        self.monitors[event.agent].apply(event)
        match event:
            case ev.BaselineRan():
                self._baseline = event
            case ev.AgentStarted():
                self.assigned[event.agent] = event
            case ev.WorkersMerged():
                self.merges[event.call] = event
                self.met.update(event.met)
            case ev.Message() if event.inbox_id:
                self.met = set()
            case ev.ToolResult(name="finish", error=True):
                self.met = set()
