import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import pytest

from agentdesk.harness.sandbox import Mount, Sandbox, SandboxConfig
from agentdesk.harness.verify.runners import PROBES, run_check

# scripts/install-toolchains fills this folder.
TOOLCHAINS = Path(os.environ.get("TEST_TOOLCHAINS") or Path.home() / ".cache/agentdesk-tests")
BINS = ("js/node_modules/.bin", "tap/node_modules/.bin", "tap/node_modules/bats/bin", "go/bin", "uv/bin")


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
        assert self.sandbox.workspace not in rerun
        check = run_check(self.sandbox, rerun, 120)
        print(rerun, check.output, sep="\n")
        assert check.exit_code != 0
        return [test.name for test in check.tests if test.outcome != "skipped"]


def folder_of(tool):
    """Where a tool is, among the toolchains or else on the PATH. Skips the test if it is in neither."""
    folders = [*(TOOLCHAINS / name for name in BINS), os.environ["PATH"]]
    found = shutil.which(tool, path=os.pathsep.join(map(str, folders)))
    if not found:
        pytest.skip(f"{tool} is not installed: run scripts/install-toolchains")
    if tool == "cargo" and shutil.which("rustup"):
        found = subprocess.check_output(["rustup", "which", "cargo"], text=True).strip()
    return str(Path(found).parent)


@pytest.fixture
def project(tmp_path, tmp_path_factory):
    """Makes a workspace of the given files, in a sandbox that has this Python and the named tools."""

    def make(files, *tools, python=sys.executable):
        root, scratch = tmp_path / "work", tmp_path / "scratch"
        root.mkdir()
        scratch.mkdir()
        path = [str(Path(python).parent), *map(folder_of, tools), "/usr/bin", "/bin"]
        # Compiling is most of the time that these tests take, so they share what was compiled.
        cache = (TOOLCHAINS if TOOLCHAINS.is_dir() else tmp_path_factory.getbasetemp()) / "compiled"
        cache.mkdir(exist_ok=True)
        mounts = {"probes": PROBES, "cache": Mount(cache, writable=True)}
        config = SandboxConfig(root, scratch, os.pathsep.join(path), mounts=mounts)
        inside = Sandbox(config).place("cache")
        env = {"GOCACHE": f"{inside}/go", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        if python == sys.executable:  # the workspace's files stay out of it: another test has others of the same name
            (cache / "python").mkdir(exist_ok=True)
            (cache / "python/workspace").touch()
            env |= {"PYTHONPYCACHEPREFIX": f"{inside}/python", "PYTHONDONTWRITEBYTECODE": ""}
        config = replace(config, env=env)
        made = Project(root, stack.enter_context(Sandbox(config)))
        made.write(files)
        return made

    with ExitStack() as stack:
        yield make
