"""Reads a file of tasks, and the settings to try them under."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from agentdesk.harness.errors import UserError
from agentdesk.harness.spec.options import read_options

NAME = re.compile(r"\w[\w.-]{0,99}")
DEFAULT_TEST = "python -m pytest -q {files}"
TEST_LISTS = ("FAIL_TO_PASS", "PASS_TO_PASS")

Text = Annotated[str, Meta(pattern=r"\S")]


class Task(Struct, frozen=True):
    instance_id: Annotated[str, Meta(pattern=r"\A\S[^\x00-\x1f]*\Z", max_length=200)]
    repo: Text
    base_commit: Annotated[str, Meta(pattern=r"\A[0-9a-fA-F]{7,64}\Z")]
    problem_statement: Text
    test_patch: str
    fail_to_pass: Annotated[tuple[str, ...], Meta(min_length=1)] = field(name="FAIL_TO_PASS")
    pass_to_pass: tuple[str, ...] = field(name="PASS_TO_PASS")
    setup: str = ""
    test: str = DEFAULT_TEST
    check: str | None = None  # what the agent's work must pass to be verified


def read_tasks(file: Path, defaults: Mapping[str, str]) -> list[Task]:
    tasks: dict[str, Task] = {}
    try:
        with file.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if not line.strip():
                    continue
                task = read_task(line, defaults, f"Line {number} of {file}")
                if tasks.setdefault(task.instance_id, task) is not task:
                    raise UserError(f"Line {number} of {file} repeats the instance_id {task.instance_id}. Keep one.")
    except OSError as error:
        raise UserError(f"Cannot read the tasks {file}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    if not tasks:
        raise UserError(f"{file} holds no task. Give one JSON object a line.")
    return list(tasks.values())


def read_task(line: str, defaults: Mapping[str, str], where: str) -> Task:
    try:
        given = {key: value for key, value in msgspec.json.decode(line, type=dict).items() if value is not None}
        given |= {key: msgspec.json.decode(given[key]) for key in TEST_LISTS if isinstance(given.get(key), str)}
        return msgspec.convert({**defaults, **given}, Task)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UserError(f"{where} is not a task: {error}. Give one JSON object a line, as SWE-bench does.") from error


def read_settings(typed: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Reads settings written as NAME=OPTIONS. A name that is given again gains more options."""
    found: dict[str, str] = {}
    for setting in typed or ["default"]:
        name, _, text = setting.partition("=")
        found[valid_name(name)] = f"{found.get(name, '')}{text}\n"
    settings = {name: read_options(text) for name, text in found.items()}
    if any("base" in options for options in settings.values()):
        raise UserError("A setting cannot choose `base`. Each task starts from its base_commit.")
    return settings


def valid_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise UserError(f"{name!r} cannot name an evaluation or a setting. Use letters, digits, dots and dashes.")
    return name


def fingerprint(*parts: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(parts), digest_size=16).hexdigest()
