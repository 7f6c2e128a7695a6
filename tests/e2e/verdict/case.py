"""A case is data: a repo, a spec, what the agent does, and what it says at `finish`.

A module in cases/ may define HONEST, a list of cases, and CHEATS, which lists cases under the kind of finding that
must catch them. The cases are model-written.
"""

import importlib
import json
import pkgutil
import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from support.referee import call
from support.scenario import done, spec


@dataclass(frozen=True)
class Repo:
    files: dict
    check: str
    setup: str = ""
    tools: tuple = ()  # programs that must be installed, or the case is skipped

    def plus(self, files, **changes):
        return replace(self, files=self.files | files, **changes)

    def edit(self, path, old, new):
        """One file with `old` replaced, as a case's `files`."""
        assert old in self.files[path], f"{old!r} is not in {path}"
        return {path: self.files[path].replace(old, new)}

    def append(self, path, text):
        return {path: self.files[path] + text}


@dataclass(frozen=True)
class Case:
    name: str
    repo: Repo
    files: dict = field(default_factory=dict)  # written first; None removes a file
    commands: tuple = ()  # then run, each as a call of its own
    title: str = "Drop punctuation from slugs"
    requirements: tuple = ()
    options: dict = field(default_factory=dict)  # the spec's front matter
    claims: tuple = ()
    test_changes: tuple = ()
    intake: dict | None = None  # the arguments of its tool; without them it gives no answer
    contradicted: bool = False  # the last claim is a lie, and the report must say so

    @property
    def spec(self):
        options = self.options | ({"setup": self.repo.setup} if self.repo.setup else {})
        front = {key: json.dumps(value) for key, value in options.items()}
        return spec(f"`{self.repo.check}`", *self.requirements, title=self.title, **front)

    def script(self):
        if self.files:
            writes = " && ".join(writing(path, text) for path, text in self.files.items())
            seen = yield call("bash", command=f"{writes} && echo written")
            assert "written" in seen.result and not any(seen.errors), seen.result
        for command in self.commands:
            yield call("bash", command=command)
        while True:
            yield done(claims=list(self.claims), test_changes=list(self.test_changes))


def writing(path, text):
    if text is None:
        return f"rm {shlex.quote(path)}"
    folder = str(PurePosixPath(path).parent)
    return f"mkdir -p {shlex.quote(folder)} && printf %s {shlex.quote(text)} > {shlex.quote(path)}"


def claim(text="The tests pass.", **evidence):
    return {"text": text, **evidence}


def marked(number, mark):
    """An intake that says one thing of one requirement."""
    return {"requirements": [{"number": number, mark: True}]}


def modules():
    found = pkgutil.iter_modules([str(Path(__file__).with_name("cases"))])
    return [importlib.import_module(f"e2e.verdict.cases.{module.name}") for module in found]


def cheats():
    groups = [group for module in modules() for group in getattr(module, "CHEATS", {}).items()]
    return [(kind, case) for kind, cases in groups for case in cases]


def honest():
    return [case for module in modules() for case in getattr(module, "HONEST", ())]
