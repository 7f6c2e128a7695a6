import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from textwrap import dedent

import pytest

from agentdesk.harness.sandbox import Sandbox, Walls
from agentdesk.harness.verify.runners import PROBES, run_check

# install-toolchains.sh fills this folder.
TOOLCHAINS = Path(os.environ.get("AGENTDESK_TOOLCHAINS") or Path.home() / ".cache/agentdesk-tests")


class Project:
    def __init__(self, root, sandbox):
        self.root, self.sandbox = root, sandbox

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(dedent(text).lstrip("\n"))

    def check(self, command, timeout=120):
        self.last = run_check(self.sandbox, command, timeout)
        self.tests = {test.name: test for test in self.last.tests}
        assert len(self.tests) == len(self.last.tests)
        print(self.last.output)
        return self.last

    def outcomes(self, command, timeout=120):
        return {test.name: test.outcome for test in self.check(command, timeout).tests}

    def rerun(self, name):
        """The tests that the rerun of `name` does not skip."""
        rerun = self.tests[name].rerun
        assert str(self.sandbox.workspace) not in rerun
        check = run_check(self.sandbox, rerun, 120)
        print(rerun, check.output, sep="\n")
        assert check.exit_code != 0
        return [test.name for test in check.tests if test.outcome != "skipped"]


def folder_of(tool):
    """Where a tool is, among the toolchains or else on the PATH. Skips the test if it is in neither."""
    folders = [TOOLCHAINS / "js/node_modules/.bin", TOOLCHAINS / "go/bin", os.environ["PATH"]]
    found = shutil.which(tool, path=os.pathsep.join(map(str, folders)))
    if not found:
        pytest.skip(f"{tool} is not installed: see tests/runners/install-toolchains.sh")
    if tool == "cargo" and shutil.which("rustup"):
        found = subprocess.check_output(["rustup", "which", "cargo"], text=True).strip()
    return str(Path(found).parent)


@pytest.fixture
def project(tmp_path):
    """Makes a workspace of the given files, in a sandbox that has this Python and the named tools."""

    def make(files, *tools, python=sys.executable):
        root, scratch = tmp_path / "work", tmp_path / "scratch"
        root.mkdir()
        scratch.mkdir()
        path = [str(Path(python).parent), *map(folder_of, tools), "/usr/bin", "/bin"]
        mounts = {"probes": PROBES}
        walls = Walls(root, scratch, os.pathsep.join(path), mounts=mounts)
        made = Project(root, stack.enter_context(Sandbox(walls)))
        made.write(files)
        return made

    with ExitStack() as stack:
        yield make
