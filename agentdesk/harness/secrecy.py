"""What a project passes into the sandbox, and keeping its values out of everything that is stored or sent."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .sandbox import Sandbox


@dataclass(frozen=True)
class Secrets:
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)

    def lay_out(self, sandbox: Sandbox) -> None:
        for path, content in self.files.items():
            sandbox.write(path, content)
