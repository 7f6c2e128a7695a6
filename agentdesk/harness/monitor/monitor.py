"""Feeds one agent's events to the detectors, and turns what they suspect into a nudge and then a stop."""

import re

from agentdesk.harness import events as ev

from .failures import Failures
from .idle_turns import TALK, Talk
from .late import Lateness
from .noise import Reruns
from .recent import Recent
from .repeats import Echoes, Repeats
from .signal import Loop, Signal
from .step import reduce
from .warnings import Warnings

GRACE_TURNS = 2  # at the least, between a nudge and the stop
REMEMBERED = 1024  # signals, and jobs
STARTED = re.compile(r"Started job (\d+)")


class Monitor:
    def __init__(self, scope: tuple[str, ...] = (), known_failures: tuple[str, ...] = ()) -> None:
        self.turn = 0
        self.calls: dict[str, ev.Json] = {}  # the arguments of those in the last reply
        self.jobs: Recent[str] = Recent(REMEMBERED)  # commands, by number
        self.said: Recent[int] = Recent(REMEMBERED)  # the turn, by key
        self.warnings, self.lateness = Warnings(tuple(scope)), Lateness(tuple(known_failures))
        self.restart()

    def restart(self) -> None:
        self.repeats, self.echoes, self.failures, self.conversation = Repeats(), Echoes(), Failures(), Talk()
        self.reruns = Reruns()
        self.warnings.restart(self.turn)
        self.lateness.restart()

    @property
    def late_turns(self) -> int:
        return self.lateness.earlier + self.lateness.turns

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.ModelResponse() if event.role != "compaction":
                self.replied(event)
            case ev.ToolResult():
                self.returned(event)
            case ev.TodoUpdated():
                self.warnings.listed(event.items, self.turn)
                self.lateness.listed(event.items)
                self.conversation.listed(event.items)
            case ev.BaselineRan():
                self.lateness.baselined(event.checks)
            case ev.ChecksRan():
                self.lateness.gated(event)
                if event.green and not event.quick:
                    self.failures = Failures()
            case ev.Message() if event.letter:
                self.restart()
            case ev.Stopped():
                self.restart()
            case ev.Message(topic=key) | ev.Alert(key=key):
                self.said.put(key, self.turn)
                self.warnings.pending.pop(key, None)

    def replied(self, reply: ev.ModelResponse) -> None:
        calls = [block for block in reply.content if block["type"] == "tool_use"]
        tools = [call["name"] for call in calls]
        self.calls = {call["id"]: call["input"] for call in calls if isinstance(call["input"], dict)}
        self.turn += 1
        self.failures.found = None
        self.conversation.replied(reply, tools, self.turn)
        self.warnings.tick(self.turn)
        if reply.agent == ev.MAIN and "finish" not in tools:
            self.lateness.tick(self.turn)

    def returned(self, result: ev.ToolResult) -> None:
        if result.name == "finish":  # the verdict bounds how often it is sent back
            return
        self.warnings.returned(result, self.turn)
        if result.name in TALK:
            return
        step = self.reruns.without_noise(reduce(self.arguments(result), result, self.lateness.known))
        for detector in (self.repeats, self.echoes, self.failures):
            detector.add(step, self.turn)
        self.warnings.edited(step)
        self.lateness.ran(step)

    def arguments(self, result: ev.ToolResult) -> ev.Json:
        """A job is known by its command, since starting it again gives it a new number."""
        arguments = self.calls.pop(result.id, {})
        if arguments.get("background") and (started := STARTED.match(result.text)):
            self.jobs.put(started[1], str(arguments.get("command")))
        if result.name == "job":
            number = str(arguments.get("id"))
            return {"command": self.jobs.get(number, f"job {number}")}
        return arguments

    def signals(self) -> list[Signal]:
        loops = (self.repeats.loop(), self.failures.loop(), self.echoes.loop(), self.conversation.loop())
        found = [self.escalate(loop) for loop in loops if loop] + self.lateness.signals()
        return [*self.warnings.pending.values(), *(signal for signal in found if signal.key not in self.said)]

    def escalate(self, loop: Loop) -> Signal:
        key = f"loop:{loop.key}"
        if loop.hopeless and self.turn - self.said.get(key, self.turn) >= GRACE_TURNS:
            return Signal("loop", f"{key}:stop", loop.text, loop.evidence, stop=True)
        return Signal("loop", key, loop.text, loop.evidence, loop.nudge)
