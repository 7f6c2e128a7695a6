"""What is known about a run, as a fold over its events. Applying one never looks at the ones before."""

from collections import defaultdict
from dataclasses import dataclass, field

from . import events as ev
from .context import Conversation
from .journal import Tally
from .usage import Usage


@dataclass
class State:
    tally: Tally = field(default_factory=Tally)
    talks: defaultdict[str, Conversation] = field(default_factory=lambda: defaultdict(Conversation))
    base: ev.Based | None = None
    baseline: ev.Baselined | None = None
    jails: list[ev.Jailed] = field(default_factory=list)  # that may still be alive
    checkpoint: str = ""
    gate: ev.Gated | None = None
    red_gates: int = 0
    gate_timeouts: int = 0
    user_words: list[str] = field(default_factory=list)
    delivered: ev.Ended | None = None  # the last ending that left a branch
    ended: bool = False

    def apply(self, event: ev.Event) -> None:
        self.talks[event.agent].apply(event)
        self.tally.seconds = event.clock
        match event:
            case ev.Replied():
                self.spend(event.usd, event.usage)
                self.tally.saved += event.saved
                self.tally.turns += 1
            case ev.RequestFailed():
                self.spend(event.usd, event.usage)
            case ev.Told() if event.letter:
                self.tally.last_letter = event.letter
                self.user_words.append(event.text)
            case ev.Based():
                self.base = event
            case ev.Baselined():
                self.baseline = event
            case ev.Jailed():
                self.jails.append(event)
            case ev.Checkpointed():
                self.checkpoint = event.commit
            case ev.Gated():
                self.gate = event
                self.red_gates += not event.green
                self.gate_timeouts += any(check.timed_out for check in event.checks)
            case ev.Continued():
                self.ended = False
            case ev.Parked():
                self.jails.clear()
            case ev.Ended():
                self.jails.clear()
                self.ended, self.red_gates = True, 0
                self.delivered = event if event.branch else self.delivered
                self.tally.last_letter = max(self.tally.last_letter, event.letter)

    def spend(self, usd: float, usage: Usage) -> None:
        self.tally.usd += usd
        self.tally.prompt_tokens += usage.prompt
        self.tally.cached_tokens += usage.cache_read
        self.tally.output_tokens += usage.output
