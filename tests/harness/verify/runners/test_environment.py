"""Tests see what they would see in a terminal or in CI."""

import json
import sys

import pytest

from agentdesk.harness.sandbox.environment import INHERITED
from agentdesk.harness.sandbox.mirrors import VARIABLES

OF_ANY_SHELL = {"CI", "TERM", "USER", "LOGNAME", "SHELL", "PATH", "HOME", "TMPDIR", "PWD", "OLDPWD", "SHLVL", "_"}
OF_THE_FIXTURE = {"GOCACHE", "PYTEST_DISABLE_PLUGIN_AUTOLOAD", "PYTHONPYCACHEPREFIX"}
OF_RUNNERS = {"PYTEST_VERSION", "PYTEST_CURRENT_TEST", "NODE_TEST_CONTEXT"}
FILES = {
    "test_a.py": """
        import json, os, unittest
        at_import = dict(os.environ)
        class A(unittest.TestCase):
            def test_a(self):
                with open("seen", "w") as file:
                    json.dump(at_import | dict(os.environ), file)
    """,
    "a.test.js": """
        const atImport = { ...process.env };
        require("node:test")("a", () => require("fs").writeFileSync("seen", JSON.stringify(atImport)));
    """,
}


@pytest.mark.parametrize("command", ["pytest", "python -m unittest", "node --test"])
def test_a_test_sees_no_variable_of_ours(project, command):
    p = project(FILES, "node")
    assert list(p.outcomes(command).values()) == ["passed"]
    seen = json.loads((p.root / "seen").read_text())
    others = seen.keys() - OF_ANY_SHELL - OF_THE_FIXTURE - OF_RUNNERS
    assert {name for name in others if not INHERITED.fullmatch(name) and not VARIABLES.fullmatch(name)} == set()
    assert seen["TERM"] != "dumb" and "check-" not in seen["PATH"]


@pytest.mark.parametrize("name", [".venv", "venv"])
def test_the_virtual_environment_is_on_path_for_command_lines_only(project, name):
    p = project({"test_a.py": "import subprocess\ndef test_a(): assert subprocess.check_output('git') == b'ours\\n'"})
    p.write({f"{name}/bin/git": "#!/bin/sh\necho ours\n"})
    (p.root / name / "bin/git").chmod(0o755)
    assert p.outcomes("pytest") == {"test_a.py::test_a": "passed"}
    assert p.sandbox.run("git", timeout=20).output == "ours\n"
    assert p.sandbox.poll(p.sandbox.start("git"), 20).output == "ours\n"
    assert p.sandbox.run(["git", "--version"], timeout=20).output.startswith("git version")


def test_a_check_writes_bytecode_and_leaves_none_to_go_stale(project):
    p = project({"a.py": "x = 1"})
    assert p.check(f"{sys.executable} -X pycache_prefix= -c 'import a' && ls __pycache__/a.*.pyc").exit_code == 0
    assert not list(p.root.rglob("*.pyc"))
