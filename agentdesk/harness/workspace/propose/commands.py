"""Splits shell scripts into simple commands, and writes commands back as shell."""

import re
import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise

ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*")
VARIABLE = re.compile(r"\$[{(]?(\w+)[})]?")
UNKNOWN = re.compile(r"[$`{}]")
KEYWORDS = {"then", "else", "do", "time", "exec", "env", "export", "xvfb-run", "cross-env"}
# These describe the CI machine or its tools, and not the tests.
NOT_FOR_TESTS = re.compile(
    r"PATH|HOME|CI|PYTHON|OS|.*(COLOU?RS?|TOKEN|_VERSION)"
    r"|(PIP|UV|POETRY|VIRTUALENV|CIBW|TOX|NOX|COVERAGE|GITHUB|CODECOV|COVERALLS)_?.*"
)


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)

    def shell(self) -> str:
        env = {name: value for name, value in self.env.items() if ASSIGNMENT.fullmatch(f"{name}=") and "=" not in name}
        settings = [
            f"{name}={shlex.quote(value)}"
            for name, value in env.items()
            if value and not UNKNOWN.search(value) and not NOT_FOR_TESTS.fullmatch(name)
        ]
        return " ".join([*settings, join(self.words)])


@dataclass(frozen=True)
class Job:
    """Commands that run one after another in one environment, such as a CI job or a tox environment."""

    commands: list[Command]
    in_ci: bool = True


def join(words: Iterable[str]) -> str:
    return " ".join(word if re.fullmatch(r"[\w./*-]+", word) else shlex.quote(word) for word in words)


def parse(script: str, env: Mapping[str, str] | None = None) -> list[Command]:
    exported, commands = {"PWD": ".", "GITHUB_WORKSPACE": "."} | dict(env or {}), []
    inherited = dict(env or {})

    def expand(match: re.Match[str]) -> str:
        return exported.get(match[1], f"${match[1]}")

    for line in script.replace("\\\n", " ").splitlines():
        line = VARIABLE.sub(expand, re.sub(r'"?\$[@*]"?', "", line))
        for words in _split(line):
            own: dict[str, str] = {}
            while words and (words[0] in KEYWORDS or ASSIGNMENT.fullmatch(words[0])):
                name, is_set, value = words.pop(0).partition("=")
                own |= {name: value} if is_set else {}
            if words:
                commands.append(Command(_known(words), inherited | own))
            else:
                exported |= own
                inherited |= own if line.lstrip().startswith("export ") else {}
    return commands


def _split(line: str) -> list[list[str]]:
    lexer = shlex.shlex(re.sub(r"\s\d?>>?\s*\S+|\$\([^)]*\)", _blank, line), posix=True, punctuation_chars=";&|()")
    lexer.whitespace_split = True
    parts: list[list[str]] = [[]]
    with suppress(ValueError):  # a quote that goes on in the next line
        for word in lexer:
            if word.strip(";&|()"):
                parts[-1].append(word)
            elif word:
                parts.append([])
    return [part for part in parts if part]


def _blank(match: re.Match[str]) -> str:
    return "$UNKNOWN" if match[0].startswith("$") else ""


def _known(words: list[str]) -> tuple[str, ...]:
    """Leaves out each argument whose value only CI knows, together with the option that it belongs to."""
    kept = words[:1]
    for word in words[1:]:
        if not UNKNOWN.search(word):
            kept.append(word)
        elif kept[-1].startswith("-") and "=" not in kept[-1] and not word.startswith("-") and len(kept) > 1:
            kept.pop()
    return tuple(kept)


def values(words: tuple[str, ...], *options: str) -> list[str]:
    """Returns the values of the options, whether written `--name value` or `--name=value`."""
    found = [value for option, value in pairwise(words) if option in options]
    return found + [word.partition("=")[2] for word in words if "=" in word and word.partition("=")[0] in options]
