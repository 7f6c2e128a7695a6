"""Runs a check command, and learns each test's outcome from whichever test runners it starts.

To add a test runner, write a function that turns its output or report file into `Record`s, and list it in `READERS`
in `check.py`. A runner that writes JUnit XML into the workspace needs nothing.

If a runner prints too little, watch it from inside the sandbox with a script in `probes/`, which `probes/begin.sh`
installs. A probe that writes records to a `.jsonl` file in `$AGENTDESK_REPORTS` needs no reader.
"""

from agentdesk.harness.verify.runners.check import PROBES, run_check

__all__ = ["PROBES", "run_check"]
