"""The same failure after edit upon edit."""

from dataclasses import dataclass, field

from . import output
from .recent import Recent
from .signal import Loop
from .step import Step

NUDGE_ROUNDS = 5  # of editing and then seeing the failure
# Edits for each file that they are spread over
NUDGE_EDITS, STUCK_EDITS = 4, 14
FOLLOWED = 8  # failures at once
REMEMBERED = 256  # files, and commands
SHOWN = 5  # files
RETHINK = (
    "Stop editing and find the cause: read the whole error, and test your assumption with a print or a small script. "
    "If it cannot be mended, end and say what blocks you. The run is stopped if this goes on."
)


@dataclass
class Failure:
    start: int  # the turn of the last progress, from which all but `reached` is counted
    command: str = ""
    evidence: str = ""
    reached: Recent[None] = field(default_factory=lambda: Recent(REMEMBERED))
    files: set[str] = field(default_factory=set)
    rounds: int = 0
    edits: int = 0
    edited: bool = True  # since it was last seen

    def edit(self, path: str, turn: int) -> None:
        if self.reached and path not in self.reached:
            self.start, self.files, self.rounds, self.edits = turn, set(), 0, 0
        self.reached.put(path, None)
        self.files.add(path)
        self.edits, self.edited = self.edits + 1, True

    def loop(self, signature: str) -> Loop | None:
        if self.rounds < NUDGE_ROUNDS or self.edits < NUDGE_EDITS * len(self.files):
            return None
        names = ", ".join(path[:80] for path in sorted(self.files)[:SHOWN])
        where = names if len(self.files) <= SHOWN else f"{len(self.files)} files"
        text = f"The same failure came back after {self.edits} edits of {where}."
        hopeless = self.edits >= STUCK_EDITS * len(self.files)
        return Loop(f"failure:{signature}:{self.start}", text, self.evidence, f"{text} {RETHINK}", hopeless)


class Failures:
    def __init__(self) -> None:
        self.open: Recent[Failure] = Recent(FOLLOWED)  # by signature
        self.fewest: Recent[int] = Recent(REMEMBERED)  # failures that each command has shown
        self.found: Loop | None = None  # in this turn

    def add(self, step: Step, turn: int) -> None:
        for path in step.files:
            for failure in self.open.values():
                failure.edit(path, turn)
            self.found = None
        if not step.command:
            return
        command = output.digest(step.command)
        if step.failed:
            self.fail(step, command, turn)
        elif command in self.fewest:
            del self.fewest[command]
            for signature in [key for key, failure in self.open.items() if failure.command == command]:
                del self.open[signature]
                self.found = None

    def fail(self, step: Step, command: str, turn: int) -> None:
        count = output.count_failures(step.result.text)
        fewest = self.fewest.get(command, 0)
        if 0 < count < fewest:  # against the best so far, so that going back and forth is progress only once
            self.open.clear()
            self.found = None
        self.fewest.put(command, min(filter(None, (count, fewest)), default=0))
        lines = output.failure_lines(step.result.text)
        signature = output.signature(lines) if lines else command
        failure = self.open.get(signature) or Failure(turn)
        failure.command, failure.evidence = command, f"{step.title}\n{output.excerpt(lines)}"
        failure.rounds, failure.edited = failure.rounds + failure.edited, False
        self.open.put(signature, failure)
        self.found = failure.loop(signature) or self.found

    def loop(self) -> Loop | None:
        return self.found
