"""A tool call and its result, reduced to what the detectors compare."""

from collections.abc import Sequence
from dataclasses import dataclass

from agentdesk.harness import events as ev

from . import output, shell

EDITORS = ("edit_file", "create_file", "patch")


@dataclass(frozen=True)
class Step:
    key: str  # equal for two steps that did the same and learnt the same
    result: ev.ToolResult
    command: str = ""  # that ran to its end in this step
    files: tuple[str, ...] = ()  # that it changed, as far as can be told
    waiting: bool = False
    failed: bool = False  # the command did, and not only by known failures
    excused: bool = False  # it failed only by those

    @property
    def title(self) -> str:
        return f"{self.result.name} {self.result.title}".strip()

    @property
    def is_edit(self) -> bool:
        return bool(self.files) or self.result.name in EDITORS


def version(path: str, content: str) -> str:
    return output.digest(path, content)


def command_key(command: str, text: str, exit_code: int | None) -> str:
    return output.digest(shell.SLEEP.sub("sleep", command), text, str(exit_code))


def reduce(arguments: ev.Json, result: ev.ToolResult, known: Sequence[str]) -> Step:
    if edits := result.edits:  # by where it leads, so that an edit which undoes another is nothing new
        return Step(version(edits[-1].path, edits[-1].after), result, files=tuple(edit.path for edit in edits))
    if result.name in EDITORS and result.error:  # another wrong guess at the same file is nothing new either
        return Step(output.digest(result.name, str(arguments.get("path") or result.text.partition("\n")[0])), result)
    if result.name in ("bash", "job") and not result.error:
        return reduce_command(arguments, result, known)
    return Step(output.digest(result.name, repr(sorted(arguments.items())), result.text), result)


def reduce_command(arguments: ev.Json, result: ev.ToolResult, known: Sequence[str]) -> Step:
    command = str(arguments.get("command", ""))
    if result.name == "bash" and arguments.get("background"):  # the result is only a job's number
        return Step(output.digest("start", command), result)
    key = command_key(command, output.steady(result.text), result.exit_code)
    if result.name == "job" and result.running:
        return Step(key, result, waiting=True)
    if result.exit_code:
        failed = not (result.exit_code == 1 and shell.only_looks(command)) or output.count_failures(result.text) > 0
    else:
        failed = shell.hides_status(command) and shell.is_check(command) and output.count_failures(result.text) > 0
    excused = failed and only_known(result.text, known)
    files = shell.written(command) or shell.scripted(command)
    return Step(key, result, command, files, shell.waits(command), failed and not excused, excused)


def only_known(text: str, known: Sequence[str]) -> bool:
    if not known:
        return False
    lines = "\n".join(line for line in output.ends(text).splitlines() if "FAIL" in line or "ERROR" in line) + "\n"
    named = sum(f"{name} " in lines or f"{name}\n" in lines for name in known)
    return 0 < output.count_failures(text) <= named
