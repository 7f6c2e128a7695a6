"""The hosts and commands that the run has been allowed or refused."""

from dataclasses import dataclass, field

from agentdesk.harness import events as ev


@dataclass
class Permissions:
    hosts_used: set[str] = field(default_factory=set)
    hosts_refused: set[str] = field(default_factory=set)
    hosts_allowed: set[str] = field(default_factory=set)  # by the user, for this run
    approvals: dict[str, bool] = field(default_factory=dict)  # whether a cited command may run, by its digest
    attempts: list[str] = field(default_factory=list)  # at forbidden things, since the user last wrote

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.Message() if event.inbox_id:
                self.attempts = []
            case ev.HostsReached():
                self.hosts_used.update(event.hosts)
            case ev.PolicyDecision():
                if event.attempt:
                    self.attempts.append(event.subject)
                if event.digest:
                    self.approvals[event.digest] = event.allowed
                if event.rule == "host":
                    (self.hosts_allowed if event.allowed else self.hosts_refused).add(event.subject)
            case ev.RunEnded():  # if the run is continued, a refused command may be asked about again
                self.approvals = {digest: True for digest, allowed in self.approvals.items() if allowed}
