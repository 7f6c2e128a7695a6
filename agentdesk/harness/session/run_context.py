"""What one spell of work on a run has at hand. The costly parts are opened on first use, and closed together."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from agentdesk.harness import events as ev
from agentdesk.harness.model import Model
from agentdesk.harness.sandbox import Limits, Network, Sandbox, SandboxConfig
from agentdesk.harness.secrets.values import Secrets
from agentdesk.harness.spec import Spec
from agentdesk.harness.state import State
from agentdesk.harness.state.event_store import EventStore, LeaseLost, Letter
from agentdesk.harness.state.log import Log
from agentdesk.harness.verify.runners import PROBES
from agentdesk.harness.workspace import Clone, Store
from agentdesk.harness.workspace.transfer import CheckpointRemote

from . import services

Interruption = Literal["cancel", "shutdown", "lease"]
NAP_S = 0.1
REWOUND = "The user put the files back to an earlier checkpoint, so your later edits are gone. See `git diff`."


@dataclass(frozen=True)
class HostTransfer:
    """What a run needs if it may move between hosts."""

    relay: CheckpointRemote
    has_company: Callable[[], bool]  # there is another host
    foreign_sandboxes: frozenset[ev.Event] = frozenset()  # their pids mean nothing here
    arriving: tuple[str, ...] = ()  # if it has just moved here: the commits that it may go on from, newest first


@dataclass(frozen=True)
class RunConfig:
    """A run, as the harness is handed it."""

    spec: Spec
    name: str  # of its ref in the store
    branch: str
    folder: Path
    project_folder: Path
    store: Store
    path: str  # the PATH for its commands
    trusted_base: bool = True
    hosts: tuple[str, ...] = ()
    hidden: tuple[Path, ...] = ()
    start: str = ""  # a commit in the store to start from, in place of the spec's base
    seed: str = ""  # a commit whose files it starts with, as work on top of the base
    deadline: float | None = None  # Unix time by which it must have ended
    ceiling: float | None = None  # USD: the most that its total may reach tonight, whatever its own limit
    secrets: Secrets = field(default_factory=Secrets)
    mcp: tuple[ev.Json, ...] = field(default=(), repr=False)  # servers, from the project's settings alone
    notes: str = ""  # to start from
    pull_request_branches: tuple[str, ...] = ()  # which an ending must not move
    transfer: HostTransfer | None = None
    release: Callable[[], None] = lambda: None  # called as each of the harness's threads ends


class Cancelled(Exception):
    pass


class Rewinding(Exception):
    """Unwinds the loop, so that the workspace can be made again."""


class Suspend(Exception):
    """Unwinds every loop, so that the worker can let go of the run."""

    def __init__(self, event: ev.RunSuspended) -> None:
        self.event = event


class RunContext:
    start: Callable[
        ["RunContext", str], ev.Stopped
    ]  # runs an assigned agent's loop; from the job, since the loop imports this

    def __init__(self, config: RunConfig, event_store: EventStore, connect: Callable[[], Model]) -> None:
        self.config, self.spec, self.options, self.store = config, config.spec, config.spec.options, config.store
        self.event_store, self.connect = event_store, connect
        self.state = State(self.options)
        self.log = Log(event_store, self.state, config.secrets)
        self.services = services.parse(self.options.services)
        ports = [service.address for service in self.services if service.port]
        self.network = Network([*self.options.network, *ports], learned=config.hosts)
        for host in self.state.hosts_allowed:
            self.network.grant(host)
        self.resources = ExitStack()
        self.interruption: Interruption | None = None
        self.interruptible: list[Model | Sandbox] = []
        self.touched = False  # files may have changed since the last checkpoint
        self.checkpointed_at = self.thought_for = 0.0

    @property
    def base(self) -> str:
        assert self.state.base, "the base is fetched before anything needs it"
        return self.state.base.commit

    @property
    def scratch(self) -> Path:
        return self.config.folder / "agent-scratch"

    @property
    def ready_mark(self) -> Path:
        return self.config.folder / ("ready" + f"-{self.state.rewinds}" * bool(self.state.rewinds))

    @property
    def is_ready(self) -> bool:
        """This host has the run's workspace, set up and current."""
        return self.ready_mark.exists()

    def clear(self) -> None:
        self.resources.close()
        for opened in ("clone", "sandbox", "turn"):
            vars(self).pop(opened, None)

    @cached_property
    def model(self) -> Model:
        model = self.connect()
        self.interruptible.append(model)
        return model

    @cached_property
    def clone(self) -> Clone:
        return self.resources.enter_context(self.make_clone(self.config.folder / "agent", self.state.checkpoint))

    @cached_property
    def sandbox(self) -> Sandbox:
        return self.open_sandbox(self.clone.work, self.scratch, self.resources)

    @cached_property
    def turn(self) -> None:
        """Runs that share a service take turns."""
        self.resources.enter_context(services.taken(self.services, self.config.project_folder.parent, self.sleep))

    def make_clone(self, folder: Path, commit: str) -> Clone:
        config, sandboxed = self.config, self.options.sandbox == "on"
        return Clone(
            self.store, folder, self.base, commit=commit, path=config.path, hidden=config.hidden, sandboxed=sandboxed
        )

    def open_sandbox(self, work: Path, scratch: Path, stack: ExitStack) -> Sandbox:
        config, options, _ = self.config, self.options, self.turn
        walls = SandboxConfig(
            work,
            scratch,
            config.path,
            config.hidden,
            mounts={"probes": PROBES},
            env=config.secrets.env,
            sandboxed=options.sandbox == "on",
            sockets=tuple(Path(service.path) for service in self.services if service.path),
            limits=Limits(options.max_memory_mb, options.max_processes, options.max_disk_mb),
        )
        sandbox = stack.enter_context(
            Sandbox(walls, self.network, lambda pid, at: self.log.save(ev.SandboxStarted(pid, at)))
        )
        self.interruptible.append(sandbox)
        stack.callback(self.interruptible.remove, sandbox)
        config.secrets.lay_out(sandbox)
        return sandbox

    def checkpoint(self) -> str:
        self.touched, self.checkpointed_at = False, time.monotonic()
        commit = self.clone.checkpoint(self.config.name)
        if commit != (self.state.checkpoint or self.base):
            self.log.add(ev.CheckpointSaved(commit))
        return commit

    def is_cancelled(self) -> bool:
        """A message after a cancel takes it back."""
        letters = self.event_store.inbox(self.state.totals.last_letter)
        return bool(letters) and letters[-1].kind == "cancel"

    def read_inbox(self) -> None:
        letters = self.event_store.inbox(self.state.totals.last_letter)
        rewinds = self.state.rewinds
        for letter in letters:
            self.read(letter)
        if letters and letters[-1].kind == "cancel":
            raise Cancelled
        if self.state.rewinds != rewinds:
            raise Rewinding

    def read(self, letter: Letter) -> None:
        if letter.usd or letter.turns or letter.minutes or letter.tokens:
            self.raise_limits(letter)
        if letter.commit:
            if self.is_ready:  # what is given up can be gone back to as well
                self.checkpoint()
            self.log.add(ev.CheckpointRestored(letter.commit))
            self.log.add(ev.Message(REWOUND))
        if (asked := self.state.questions.get(letter.question)) and asked.host:
            self.rule_on_host(asked.host, letter.text)
        elif asked and asked.assumption:
            self.log.add(ev.Message(f"The user's next message answers your question: {asked.question}"))
        if letter.kind == "message":
            self.log.add(ev.Message(letter.text, letter.id, question=letter.question))

    def raise_limits(self, letter: Letter) -> None:
        """Nothing else raises a limit. Checking the work can run past the minutes, so those count from now."""
        now = self.state.limits
        seconds = max(now.seconds, self.log.clock) + letter.minutes * 60 if letter.minutes else now.seconds
        tokens = now.tokens and now.tokens + letter.tokens
        self.log.add(ev.LimitsSet(now.usd + letter.usd, now.turns + letter.turns, seconds, tokens))

    def rule_on_host(self, host: str, answer: str) -> None:
        allowed = answer.lower().startswith(("allow", "yes"))
        self.log.add(
            ev.PolicyDecision("host", host, allowed, by_user=True, for_project=allowed and "project" in answer.lower())
        )
        self.log.add(ev.Message(f"The user {'now allows' if allowed else 'does not allow'} connections to {host}."))
        if allowed:
            self.network.grant(host)

    def interrupt(self, why: Interruption) -> None:
        """From another thread. It ends only what is running, so call it again until the work stops."""
        self.interruption = why
        for busy in list(self.interruptible):
            busy.interrupt()

    def safe_point(self) -> None:
        match self.interruption:
            case "cancel":
                raise Cancelled
            case "shutdown":
                raise Suspend(ev.RunSuspended("queued", "The worker was stopped. The run goes on when one is up."))
            case "lease":
                raise LeaseLost

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while not self.interruption and (left := until - time.monotonic()) > 0:
            time.sleep(min(left, NAP_S))
        self.safe_point()
