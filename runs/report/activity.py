"""What a running run is doing now, read from the end of its log."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec

from agentdesk.harness import events as ev
from runs.models import Run, Status
from runs.queue import heartbeats

# A step is stored before it begins, so the last of these events tells what is under way.
AFTER = {
    "based": "Running setup and checks",
    "set_up": "Running setup and checks",
    "rewound": "Setting up the workspace",
    "resumed": "Resuming after its worker died",
    "requested": "Thinking",
    "request_failed": "Waiting to try the model again",
    "called": "Using a tool",
    "finished": "Checking the work",
    "tried": "Checking the work",
    "stopped": "Writing the report",
}
TOOLS = {
    "bash": "Running a command",
    "job": "Checking on a background job",
    "read_file": "Reading",
    "search": "Searching",
    "edit_file": "Editing",
    "create_file": "Writing a file",
    "delegate": "Waiting for a sub-agent",
    "finish": "Checking the work",
}
ROLES = {"reviewer": "Reviewing the work", "planner": "Planning", "compaction": "Summarising its context"}
RELEASES = ("parked", "ended")  # a log that ends on one of these has not heard from its new worker yet


class Step(msgspec.Struct):
    """The few fields that are needed of any of those events, some of which are large."""

    clock: float = 0
    role: str = ""
    name: str = ""
    title: str = ""


@dataclass(frozen=True)
class Activity:
    label: str
    subject: str = ""  # the command or the file
    since: datetime | None = None
    working_since: datetime | None = None  # when the run would have begun, had it never waited


def of(run: Run) -> Activity:
    done = run.events.filter(kind="stopped").exclude(agent=ev.MAIN).values("agent")
    row = run.events.filter(kind__in=(*AFTER, *RELEASES)).exclude(agent__in=done).last()
    if not row or row.kind in RELEASES:
        return Activity("Starting")
    step = msgspec.json.decode(row.data, type=Step)
    label, subject = ROLES.get(step.role, AFTER[row.kind]), ""
    if row.kind == "called":
        label, subject = TOOLS.get(step.name, f"Using {step.name}"), "" if step.name == "finish" else step.title
    return Activity(label, subject, row.at, row.at - timedelta(seconds=step.clock))


def lacks_worker(run: Run) -> bool:
    """Whether a run cannot go on for want of a worker. `agentdesk run` holds a lease, but sends no heartbeats."""
    return run.has_lost_worker or (run.status == Status.QUEUED and not heartbeats.any_alive())
