"""What the rules propose, in the form that a trial takes."""

from dataclasses import dataclass
from typing import Literal

from agentdesk.harness import workspace


@dataclass(frozen=True)
class Toolchain:
    name: str
    install: str

    def __str__(self) -> str:
        return f"The repo uses {self.name}, which is not on the project's PATH. {self.install}"


@dataclass(frozen=True)
class Check:
    kind: Literal["test", "lint"]
    commands: tuple[str, ...]  # alternatives, best first


@dataclass(frozen=True)
class Proposal:
    setup: str = ""
    checks: tuple[Check, ...] = ()
    missing: tuple[Toolchain, ...] = ()
    runnable: bool = True

    @property
    def has_tests(self) -> bool:
        return any(check.kind == "test" for check in self.checks)


def propose(store: workspace.Store, commit: str, folder: str, path: str) -> list[Proposal]:
    found = workspace.propose(store, f"{commit}:{folder}")
    return [Proposal(found.setup, tuple(Check("test", (command,)) for command in found.checks))]
