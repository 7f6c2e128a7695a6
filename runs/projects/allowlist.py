"""The hosts and services that a run may reach, and the ways to add to them."""

from contextlib import suppress
from dataclasses import dataclass

from agentdesk.harness.errors import UserError
from agentdesk.harness.sandbox.network import Rule, is_public
from agentdesk.harness.session import services
from agentdesk.harness.spec.options import Options
from runs.models import OPEN, Project


@dataclass(frozen=True)
class Allowlist:
    hosts: list[str]
    services: list[str]  # their addresses
    enforced: bool

    @property
    def is_default(self) -> bool:
        return self.enforced and not (self.hosts or self.services)

    def __str__(self) -> str:
        if not self.enforced:
            return "The sandbox is off, so it can reach any host."
        inside = f" Services: {', '.join(self.services)}." if self.services else ""
        usual = "package mirrors, and the public hosts that your setup and checks use"
        if not self.hosts:
            return f"It can reach your {usual}.{inside}"
        return f"Allowed hosts: {', '.join(self.hosts)}.{inside} Your {usual}, are added."


def of(project: Project, options: Options) -> Allowlist:
    """Returns the allowlist of a run with these options. A malformed host or service raises UserError."""
    for entry in options.network:
        Rule.parse(entry)
    return Allowlist(sorted({*project.hosts, *options.network}), addresses(options), options.sandbox == "on")


def addresses(options: Options) -> list[str]:
    return sorted({service.address for service in services.parse(options.services)})


def learn(pk: int, hosts: tuple[str, ...]) -> None:
    """Adds hosts to a project, inside a transaction. The proxy lets these hosts lead only to public addresses."""
    project = Project.objects.select_for_update().get(pk=pk)
    project.hosts = sorted({*project.hosts, *hosts})
    project.save(update_fields=["hosts"])


def allow(pk: int, host: str) -> None:
    """Adds a host that the user has allowed, inside a transaction.

    A local host goes into the `network` option, both of the project and of the runs that have not begun.
    """
    rule = Rule.parse(host)
    if not is_local(rule.host):
        learn(pk, (host,))
        return
    if not rule.port:
        raise UserError(f"{host} is a local address. Add it with its port to the project's option `network`.")
    project = Project.objects.select_for_update().get(pk=pk)
    project.options["network"] = sorted({*project.options.get("network", ()), host})
    project.save(update_fields=["options"])
    for run in project.runs.select_for_update().filter(status__in=OPEN, last_seq=0):
        run.frozen["options"]["network"] = sorted({*run.task.options.network, host})
        run.save(update_fields=["frozen"])


def is_local(host: str) -> bool:
    with suppress(ValueError):
        return not is_public(host)
    return host.rpartition(".")[2] == "localhost"
