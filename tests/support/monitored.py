"""Builds synthetic turns for tests of the monitor."""

from agentdesk.harness import events as ev
from agentdesk.harness.events.usage import Usage
from agentdesk.harness.monitor import Monitor


class Run:
    """Feeds turns to a monitor, and records its signals as the agent loop does."""

    def __init__(self, keep=True, **options):
        self.monitor, self.keep = Monitor(**options), keep
        self.log, self.signals, self.turns, self.stopped = [], [], 0, None

    def add(self, event):
        self.monitor.apply(event)
        if self.keep:
            self.log.append(event)

    def turn(self, *calls, then=()):
        self.turns += 1
        blocks = [{"type": "tool_use", "id": str(n), "name": c[0], "input": c[1]} for n, c in enumerate(calls)]
        self.add(
            ev.ModelResponse("main", "m", blocks or [{"type": "text", "text": "Let me think."}], "tool_use", Usage(), 0)
        )
        for event in then:
            self.add(event)
        for n, (name, arguments, result) in enumerate(calls):
            self.add(ev.ToolResult(str(n), name, str(next(iter(arguments.values()), "")), **result))
        self.add(ev.ToolCallsDone())
        for signal in self.monitor.signals():
            if self.keep:
                self.signals.append((self.turns, signal))
            if signal.text:
                self.add(ev.Alert(signal.topic, signal.text, signal.evidence, signal.key))
            if signal.nudge:
                self.add(ev.Message(signal.nudge, topic=signal.key))
            if signal.stop:
                self.stopped = self.stopped or self.turns
        assert not self.monitor.signals()

    def play(self, calls):
        for call in calls:
            if not self.stopped:
                self.turn(call)
        return self

    def todo(self, **items):
        self.turn(("todo", {}, {"text": "ok"}), then=[ev.TodoUpdated(tuple(ev.Item(*item) for item in items.items()))])

    def alerts(self, topic="loop"):
        return [turn for turn, signal in self.signals if signal.topic == topic and signal.text and not signal.stop]


def bash(command, text="(no output)", code=0):
    return "bash", {"command": command}, {"text": text, "exit_code": code}


def read(path):
    return "read_file", {"path": path}, {"text": f"the text of {path}"}


def edit(path, after, before=""):
    return (
        "edit_file",
        {"path": path, "new_str": after},
        {"text": "Edited.", "edits": (ev.Edit(path, before, str(after)),)},
    )


def failed_edit(n):
    return "edit_file", {"path": "a.py", "old_str": f"guess {n}"}, {"text": "Error: no match", "error": True}


def poll(n=0):
    return "job", {"id": 1, "action": "wait", "timeout": n + 1}, {"text": "[still running]", "running": True}


def red(n=0, failed=1, passed=5, command="pytest", code=1, source=""):
    lines = [f"    return {source}", f"a.py:{10 + n if source else 10}: AssertionError"]
    lines += [f"E  assert <Day at 0x7f{n:010x}> in /tmp/pytest-{n}/x"]
    lines += [f"FAILED t.py::test_{k} - assert" for k in range(failed)]
    return bash(command, "\n".join([*lines, f"== {failed} failed, {passed} passed in {n}.{n}1s =="]), code)


def rounds(count, *steps):
    return [step(n) for n in range(count) for step in steps]
