"""Measures run_check on 20,000 tests that print 100 MB: python tests/benchmarks/runners.py"""

import resource
import sys
import tempfile
import time
from pathlib import Path

from agentdesk.harness.sandbox import Sandbox, SandboxConfig
from agentdesk.harness.verify.runners import PROBES, run_check

SUITE = """
import pytest
@pytest.mark.parametrize("n", range(20_000))
def test_n(n):
    print("x" * 5000)
    assert n % 1000
"""
REPORT = """
print("<testsuite>")
for n in range(20_000):
    print(f'<testcase name="t{n}"><system-out>{"x" * 5000}</system-out></testcase>')
print("</testsuite>")
"""

with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory() as scratch:
    Path(work, "test_many.py").write_text(SUITE)
    Path(work, "report.py").write_text(REPORT)
    path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    with Sandbox(SandboxConfig(Path(work), Path(scratch), path, mounts={"probes": PROBES}, env=env)) as sandbox:
        for command in ("true", "pytest -qs", "python report.py > report.xml"):
            plain = sandbox.run(command, timeout=600).seconds
            began = time.monotonic()
            check = run_check(sandbox, command, 600)
            reading = time.monotonic() - began - check.seconds
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
            print(
                f"{command}: {len(check.tests)} tests, {plain:.2f} s alone, {check.seconds:.2f} s with probes, "
                f"{reading:.2f} s to read, peak {peak} MB"
            )
