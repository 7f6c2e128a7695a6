"""What is known about a run, as a fold over its events. Applying one never looks at the ones before."""

import re
from collections import defaultdict

from . import events as ev
from .context import COMPACTION, Conversation
from .journal import Tally
from .options import Options
from .usage import Usage
from .watch import Watch
from .workspace.authorship import Writes

NOT_TURNS = (COMPACTION, "reviewer")  # the harness's own requests


class State:
    def __init__(self, options: Options) -> None:
        self.tally = Tally()
        self.limits = ev.Granted(options.max_usd, options.max_turns, options.max_minutes * 60, options.max_tokens)
        self.talks: defaultdict[str, Conversation] = defaultdict(Conversation)
        self.watches: defaultdict[str, Watch] = defaultdict(lambda: self.new_watch(options))
        self.in_flight: dict[str, ev.Requested] = {}
        self.assigned: dict[str, ev.Assigned] = {}
        self.base: ev.Based | None = None
        self.setup_seconds = 0.0
        self.baseline: ev.Baselined | None = None
        self.failed_on_base: set[str] = set()
        self.jails: list[ev.Jailed] = []  # that may still be alive
        self.checkpoint = ""
        self.writes = Writes()
        self.omissions: list[ev.Omission] = []  # of workspaces that are gone
        self.gate: ev.Gated | None = None
        self.red_gates = self.gate_timeouts = 0
        self.trials: dict[str, ev.Tried] = {}  # the last of each purpose
        self.claims: tuple[ev.Claim, ...] = ()  # of the last `finish`
        self.sent_back: set[str] = set()  # kinds of finding
        self.reviewed: list[str] = []  # what a review sent back
        self.rewinds = 0
        self.costs: defaultdict[str, float] = defaultdict(float)  # by role
        self.windows: dict[str, int] = {}  # by model
        self.plans: list[str] = []
        self.merges: dict[str, ev.Merged] = {}  # by call
        self.met: set[str] = set()  # by workers, since the last finish that went back
        self.failures: list[int] = []  # a hash of how each red gate failed
        self.serves = False  # setup left something running
        self.hosts_used: set[str] = set()
        self.hosts_refused: set[str] = set()
        self.hosts_allowed: set[str] = set()  # by the user, for this run
        self.approvals: dict[str, bool] = {}  # whether a cited command may run, by its digest
        self.attempts: list[str] = []  # at the walls, since the user last wrote
        self.overloads: defaultdict[str, list[float]] = defaultdict(list)  # for each model, since it last replied
        self.todo: tuple[ev.Item, ...] = ()
        self.notes: str | None = None
        self.questions: dict[str, ev.Asked] = {}
        self.answers: dict[str, str] = {}
        self.dialogue: list[ev.Asked | ev.Told] = []  # with the user
        self.alerts: set[str] = set()
        self.delivered: ev.Ended | None = None  # the last ending that left a branch
        self.ended = False

    def new_watch(self, options: Options) -> Watch:
        watch = Watch(scope=options.scope, known_failures=options.known_failures)
        if self.baseline:
            watch.apply(self.baseline)
        return watch

    def apply(self, event: ev.Event) -> None:
        self.talks[event.agent].apply(event)
        self.watches[event.agent].apply(event)
        self.count(event)
        self.remember(event)
        self.follow(event)
        self.note_files(event)

    def note_files(self, event: ev.Event) -> None:
        match event:
            case ev.Replied():
                for block in event.content:
                    if block["type"] == "tool_use" and isinstance(command := block["input"].get("command"), str):
                        self.writes.add_command(command)
            case ev.Returned():
                for edit in event.edits:
                    self.writes.add_edit(edit.path, edit.before, edit.after)
            case ev.SetUp():
                self.writes.add_routine(event.result.command)
            case ev.Baselined():
                for check in event.checks:
                    self.writes.add_routine(check.command)
            case ev.LeftOut():
                self.omissions += event.omissions
            case ev.Merged():
                self.omissions = [one for one in self.omissions if one.requirement not in event.met]

    def count(self, event: ev.Event) -> None:
        tally = self.tally
        tally.seconds, tally.late_stops = event.clock, self.watches[ev.MAIN].late_turns
        match event:
            case ev.Requested():
                self.in_flight[event.agent] = event
            case ev.Replied():
                self.spend(event.agent, event.usd, event.usage)
                self.overloads.pop(event.model, None)
                tally.saved += event.saved
                tally.turns += event.role not in NOT_TURNS
            case ev.RequestFailed():
                if event.cause == "overloaded":
                    self.overloads[self.in_flight[event.agent].model].append(event.clock)
                self.spend(event.agent, event.usd, event.usage)
            case ev.Warmed():
                tally.usd += event.usd
                tally.saved -= event.usd
                self.costs["cache"] += event.usd
            case ev.Stopped():
                self.in_flight.pop(event.agent, None)
            case ev.Summarised():
                tally.compactions += 1
            case ev.Returned():
                tally.edit_retries += event.miss == "edit"
                tally.tool_misses += event.miss == "tool"
            case ev.Told() | ev.Ended():
                tally.last_letter = max(tally.last_letter, event.letter)
            case ev.Granted():
                self.limits = event

    def spend(self, agent: str, usd: float, usage: Usage) -> None:
        if asked := self.in_flight.pop(agent, None):
            self.costs[asked.role] += usd
        self.tally.usd += usd
        self.tally.prompt_tokens += usage.prompt
        self.tally.cached_tokens += usage.cache_read
        self.tally.output_tokens += usage.output

    def remember(self, event: ev.Event) -> None:
        """What outlives a context."""
        match event:
            case ev.Told() if event.letter:
                self.attempts, self.met = [], set()
                self.dialogue.append(event)
                self.answers.setdefault(event.question, event.text)
            case ev.Asked():
                self.dialogue += [] if event.about else [event]
                self.questions[event.call] = event
            case ev.Reached():
                self.hosts_used.update(event.hosts)
            case ev.Ruled():
                self.attempts += [event.subject] * event.attempt
                if event.digest:
                    self.approvals[event.digest] = event.allowed
                if event.rule == "host":
                    (self.hosts_allowed if event.allowed else self.hosts_refused).add(event.subject)
            case ev.Planned():
                self.plans.append(event.text)
            case ev.Opened():
                self.windows[event.model] = event.window
            case ev.Listed():
                self.todo = event.items
            case ev.Noted():
                self.notes = event.text
            case ev.Assigned():
                self.assigned[event.agent] = event
            case ev.Alerted():
                self.alerts.add(event.key)

    def follow(self, event: ev.Event) -> None:
        """Where the work stands."""
        match event:
            case ev.Based():
                self.base = event
            case ev.SetUp():
                self.setup_seconds, self.serves = event.result.seconds, event.serves
            case ev.Baselined():
                self.baseline = event
                self.failed_on_base = {test.name for check in event.checks for test in check.failures}
            case ev.Jailed():
                self.jails.append(event)
            case ev.Checkpointed():
                self.checkpoint = event.commit
            case ev.Rewound():
                self.checkpoint, self.rewinds, self.gate = event.commit, self.rewinds + 1, None
            case ev.Merged():
                self.checkpoint, self.rewinds, self.merges[event.call] = event.commit, self.rewinds + 1, event
                self.met.update(event.met)
            case ev.Returned(name="finish", error=True):
                self.met = set()
            case ev.Gated(quick=False):
                self.gate = event
                self.failures += [] if event.green else [failure_of(event)]
                self.red_gates += not event.green
                self.gate_timeouts += any(check.timed_out for check in event.checks)
            case ev.Tried():
                self.trials[event.purpose] = event
            case ev.Finished(outcome="done") if event.call:
                self.claims = event.claims
            case ev.SentBack(findings):
                self.sent_back.update(finding.kind for finding in findings)
                self.reviewed += [finding.text for finding in findings if finding.kind == "review"]
            case ev.Continued():
                self.ended = False
            case ev.Parked():
                self.jails.clear()
            case ev.Ended():
                self.jails.clear()
                self.ended, self.red_gates, self.claims = True, 0, ()
                self.failures = []
                self.approvals = {digest: True for digest, allowed in self.approvals.items() if allowed}
                self.trials, self.sent_back, self.reviewed = {}, set(), []
                self.delivered = event if event.branch else self.delivered


def failure_of(gate: ev.Gated) -> int:
    """The same for two runs of the checks that differ only in their timings."""
    names = [test.name for check in gate.checks for test in check.tests]
    return hash(tuple(names) or re.sub(r"\d+\.\d+", "", gate.text))
