"""This machine's own tools, with no network. One that is not installed is skipped."""

import os
from pathlib import Path

import pytest

from agentdesk.harness.sandbox.view import PYTHON
from harness.verify.runners.conftest import folder_of

RUSTUP = os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")
PACKAGES = """
mkdir a; echo '{"name": "a", "version": "1.0.0"}' >a/package.json; echo 'console.log("built")' >a/index.js
"""
PROJECTS = {
    "python3": f"{PYTHON} -m venv --without-pip v; v/bin/python -c 'import multiprocessing as m; m.Lock()'; echo built",
    "uv": f"uv venv -q --offline -p {PYTHON}; .venv/bin/python -c 'print(\"built\")'",
    "pyenv": "pyenv exec python3 -c 'print(\"built\")'",
    "npm": PACKAGES + "echo {} >package.json; npm install --offline --no-audit ./a; node -e 'require(\"a\")'",
    "pnpm": PACKAGES
    + """echo 'packages: [a]' >pnpm-workspace.yaml; echo '{"dependencies": {"a": "workspace:*"}}' >package.json
    pnpm install --offline; pnpm store path | grep "^$HOME/"; node -e 'require("a")'""",
    "cargo": "cargo init -q --vcs none --name built; cargo run -q --offline; echo built",
    "make": "printf 'out:\\n\\t@echo built >out\\n' >Makefile; make -j2; cat out",
}


@pytest.mark.parametrize("tool", PROJECTS)
def test_a_toolchain_builds_a_small_project(make, tool, monkeypatch):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP)
    with make(path=os.pathsep.join([os.environ["PATH"], folder_of(tool)])) as box:
        outcome = box.run(["bash", "-ec", PROJECTS[tool]], timeout=60)
    assert outcome.exit_code == 0, outcome.output
    assert outcome.output.endswith("built\n")
