"""A command line as arguments. As in make, one that needs nothing of the shell does not wait for one to start."""

import re
from collections.abc import Sequence

from .launch import BASH

PLAIN = re.compile(r"[\w./+-]+(?: +[\w./+:,=@%-]+)*", re.ASCII)
# These are programs too, but not the same ones.
BUILT_IN = frozenset(
    [
        "alias",
        "bg",
        "cd",
        "command",
        "echo",
        "enable",
        "false",
        "fc",
        "fg",
        "getopts",
        "hash",
        "jobs",
        "kill",
        "printf",
        "pwd",
        "read",
        "test",
        "time",
        "times",
        "true",
        "type",
        "ulimit",
        "umask",
        "unalias",
        "wait",
    ]
)


def argv_of(command: str | Sequence[str]) -> list[str]:
    return [BASH, "-c", "--", command] if isinstance(command, str) else list(command)


def shortcut(command: str | Sequence[str]) -> list[str]:
    """What the shell would only exec. If that cannot start, the shell gets the command after all."""
    words = command.split() if isinstance(command, str) and PLAIN.fullmatch(command) else []
    return words if words and words[0] not in BUILT_IN else []
