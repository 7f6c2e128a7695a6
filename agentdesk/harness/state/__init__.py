"""What is known about a run, as a fold over its events. Applying one never looks at the ones before."""

import re
from collections import defaultdict

from agentdesk.harness import events as ev
from agentdesk.harness.events.usage import Usage
from agentdesk.harness.monitor import Monitor
from agentdesk.harness.spec.options import Options
from agentdesk.harness.workspace.authorship import Writes

from .conversation import COMPACTION, Conversation
from .event_store import RunTotals

NOT_TURNS = (COMPACTION, "reviewer")  # the harness's own requests


class State:
    def __init__(self, options: Options) -> None:
        self.totals = RunTotals()
        self.limits = ev.LimitsSet(options.max_usd, options.max_turns, options.max_minutes * 60, options.max_tokens)
        self.conversations: defaultdict[str, Conversation] = defaultdict(Conversation)
        self.monitors: defaultdict[str, Monitor] = defaultdict(lambda: self.new_monitor(options))
        self.in_flight: dict[str, ev.ModelRequest] = {}
        self.assigned: dict[str, ev.AgentStarted] = {}
        self.base: ev.BaseResolved | None = None
        self.setup_seconds = 0.0
        self.baseline: ev.BaselineRan | None = None
        self.failed_on_base: set[str] = set()
        self.sandboxes: list[ev.SandboxStarted] = []  # that may still be alive
        self.checkpoint = ""
        self.writes = Writes()
        self.omissions: list[ev.Omission] = []  # of workspaces that are gone
        self.gate: ev.ChecksRan | None = None
        self.red_gates = self.gate_timeouts = 0
        self.trials: dict[str, ev.CleanChecksRan] = {}  # the last of each purpose
        self.claims: tuple[ev.Claim, ...] = ()  # of the last `finish`
        self.sent_back: set[str] = set()  # kinds of finding
        self.reviewed: list[str] = []  # what a review sent back
        self.rewinds = 0
        self.costs: defaultdict[str, float] = defaultdict(float)  # by role
        self.windows: dict[str, int] = {}  # by model
        self.plans: list[str] = []
        self.merges: dict[str, ev.WorkersMerged] = {}  # by call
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
        self.questions: dict[str, ev.QuestionAsked] = {}
        self.answers: dict[str, str] = {}
        self.dialogue: list[ev.QuestionAsked | ev.Message] = []  # with the user
        self.alerts: set[str] = set()
        self.delivered: ev.RunEnded | None = None  # the last ending that left a branch
        self.ended = False

    def new_monitor(self, options: Options) -> Monitor:
        watch = Monitor(scope=options.scope, known_failures=options.known_failures)
        if self.baseline:
            watch.apply(self.baseline)
        return watch

    def apply(self, event: ev.Event) -> None:
        self.conversations[event.agent].apply(event)
        self.monitors[event.agent].apply(event)
        self.count(event)
        self.remember(event)
        self.follow(event)
        self.note_files(event)

    def note_files(self, event: ev.Event) -> None:
        match event:
            case ev.ModelResponse():
                for block in event.content:
                    if block["type"] == "tool_use" and isinstance(command := block["input"].get("command"), str):
                        self.writes.add_command(command)
            case ev.ToolResult():
                for edit in event.edits:
                    self.writes.add_edit(edit.path, edit.before, edit.after)
            case ev.SetupRan():
                self.writes.add_routine(event.result.command)
            case ev.BaselineRan():
                for check in event.checks:
                    self.writes.add_routine(check.command)
            case ev.LeftOut():
                self.omissions += event.omissions
            case ev.WorkersMerged():
                self.omissions = [one for one in self.omissions if one.requirement not in event.met]

    def count(self, event: ev.Event) -> None:
        totals = self.totals
        totals.seconds, totals.late_stops = event.clock, self.monitors[ev.MAIN].late_turns
        match event:
            case ev.ModelRequest():
                self.in_flight[event.agent] = event
            case ev.ModelResponse():
                self.spend(event.agent, event.usd, event.usage)
                self.overloads.pop(event.model, None)
                totals.saved += event.saved
                totals.turns += event.role not in NOT_TURNS
            case ev.RequestFailed():
                if event.cause == "overloaded":
                    self.overloads[self.in_flight[event.agent].model].append(event.clock)
                self.spend(event.agent, event.usd, event.usage)
            case ev.CacheWarmed():
                totals.usd += event.usd
                totals.saved -= event.usd
                self.costs["cache"] += event.usd
            case ev.Stopped():
                self.in_flight.pop(event.agent, None)
            case ev.ContextCompacted():
                totals.compactions += 1
            case ev.ToolResult():
                totals.edit_retries += event.miss == "edit"
                totals.tool_misses += event.miss == "tool"
            case ev.Message() | ev.RunEnded():
                totals.last_letter = max(totals.last_letter, event.letter)
            case ev.LimitsSet():
                self.limits = event

    def spend(self, agent: str, usd: float, usage: Usage) -> None:
        if asked := self.in_flight.pop(agent, None):
            self.costs[asked.role] += usd
        self.totals.usd += usd
        self.totals.prompt_tokens += usage.prompt
        self.totals.cached_tokens += usage.cache_read
        self.totals.output_tokens += usage.output

    def remember(self, event: ev.Event) -> None:
        """What outlives a context."""
        match event:
            case ev.Message() if event.letter:
                self.attempts, self.met = [], set()
                self.dialogue.append(event)
                self.answers.setdefault(event.question, event.text)
            case ev.QuestionAsked():
                self.dialogue += [] if event.about else [event]
                self.questions[event.call] = event
            case ev.HostsReached():
                self.hosts_used.update(event.hosts)
            case ev.PolicyDecision():
                self.attempts += [event.subject] * event.attempt
                if event.digest:
                    self.approvals[event.digest] = event.allowed
                if event.rule == "host":
                    (self.hosts_allowed if event.allowed else self.hosts_refused).add(event.subject)
            case ev.PlanWritten():
                self.plans.append(event.text)
            case ev.ContextOpened():
                self.windows[event.model] = event.window
            case ev.TodoUpdated():
                self.todo = event.items
            case ev.NotesUpdated():
                self.notes = event.text
            case ev.AgentStarted():
                self.assigned[event.agent] = event
            case ev.Alert():
                self.alerts.add(event.key)

    def follow(self, event: ev.Event) -> None:
        """Where the work stands."""
        match event:
            case ev.BaseResolved():
                self.base = event
            case ev.SetupRan():
                self.setup_seconds, self.serves = event.result.seconds, event.serves
            case ev.BaselineRan():
                self.baseline = event
                self.failed_on_base = {test.name for check in event.checks for test in check.failures}
            case ev.SandboxStarted():
                self.sandboxes.append(event)
            case ev.CheckpointSaved():
                self.checkpoint = event.commit
            case ev.CheckpointRestored():
                self.checkpoint, self.rewinds, self.gate = event.commit, self.rewinds + 1, None
            case ev.WorkersMerged():
                self.checkpoint, self.rewinds, self.merges[event.call] = event.commit, self.rewinds + 1, event
                self.met.update(event.met)
            case ev.ToolResult(name="finish", error=True):
                self.met = set()
            case ev.ChecksRan(quick=False):
                self.gate = event
                self.failures += [] if event.green else [failure_of(event)]
                self.red_gates += not event.green
                self.gate_timeouts += any(check.timed_out for check in event.checks)
            case ev.CleanChecksRan():
                self.trials[event.purpose] = event
            case ev.Finished(outcome="done") if event.call:
                self.claims = event.claims
            case ev.FinishRejected(findings):
                self.sent_back.update(finding.kind for finding in findings)
                self.reviewed += [finding.text for finding in findings if finding.kind == "review"]
            case ev.Continued():
                self.ended = False
            case ev.RunSuspended():
                self.sandboxes.clear()
            case ev.RunEnded():
                self.sandboxes.clear()
                self.ended, self.red_gates, self.claims = True, 0, ()
                self.failures = []
                self.approvals = {digest: True for digest, allowed in self.approvals.items() if allowed}
                self.trials, self.sent_back, self.reviewed = {}, set(), []
                self.delivered = event if event.branch else self.delivered


def failure_of(gate: ev.ChecksRan) -> int:
    """The same for two runs of the checks that differ only in their timings."""
    names = [test.name for check in gate.checks for test in check.tests]
    return hash(tuple(names) or re.sub(r"\d+\.\d+", "", gate.text))
