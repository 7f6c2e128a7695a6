"""Replaces long lists of passing tests with a count, since tool output is paid for on every later turn."""

import re

SHORTEST = 8  # lines
PASSED = "|".join(
    [
        r"\S+::.* PASSED(?: +\[ *\d+%\])?",  # pytest
        r"(?:\[gw\d+\] \[ *\d+%\] )?PASSED \S+::.*",
        r"test.* \.\.\. ok",  # unittest, cargo
        r" *[✓✔√] .*",  # jest, vitest, mocha, node
        r" *PASS +\S+(?: \(.*\))?",
        r" *(?:=== RUN +\S+\n *)?--- PASS: .*",  # go
        r" *(?:# Subtest: .*\n *)?ok \d+ (?!.*# (?:SKIP|TODO)).*"  # TAP, with node's timings
        r"(?:\n +---\n(?: +(?:duration_ms|type): .*\n)+ +\.\.\.)?",
    ]
)
ONE = re.compile(rf"(?m)^(?:{PASSED}) *$\n?")
ASKS_FOR_THE_LINES = re.compile(r"\b(?:grep|rg|cat|sed|awk|git)\b")


def fold(command: str, output: str) -> str:
    """The first and last of each run stay, to show how the tests are named."""
    if output.count("\n") < SHORTEST or ASKS_FOR_THE_LINES.search(command):
        return output
    runs: list[list[re.Match[str]]] = []
    for found in ONE.finditer(output):
        if runs and runs[-1][-1].end() == found.start():
            runs[-1].append(found)
        else:
            runs.append([found])
    pieces, done = [], 0
    for run in runs:
        if len(run) >= SHORTEST:
            pieces += [output[done : run[0].end()], f"[{len(run) - 2} more passed; pipe to grep to list them]\n"]
            done = run[-1].start()
    return "".join([*pieces, output[done:]])
