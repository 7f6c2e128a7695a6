"""Runs a command among the probes, then reads the reports that they left."""

import secrets
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePath

from agentdesk.harness.events.results import Check
from agentdesk.harness.sandbox import Mount, Sandbox
from agentdesk.harness.text import clean
from agentdesk.harness.verify.runners import cargo, go, junit
from agentdesk.harness.verify.runners.records import Tally, from_probe

PROBES = Mount(Path(__file__).with_name("probes"), writable=False)
MAX_OUTPUT = 20_000
MAX_LINE = 1 << 22  # cargo's metadata is one line
TIDY_SECONDS = 120


def run_check(sandbox: Sandbox, command: str, timeout: float) -> Check:
    """Runs `command` in bash with pipefail. The sandbox must have PROBES mounted as "probes"."""
    probes = sandbox.place("probes")
    folder = f"{sandbox.tmp}/check-{secrets.token_hex(6)}"
    ran = sandbox.run(["bash", f"{probes}/begin.sh", folder, command], timeout=timeout, limit=MAX_OUTPUT)
    tidied = sandbox.run(["bash", f"{probes}/end.sh", folder, ran.log], timeout=TIDY_SECONDS)
    tally = Tally(sandbox.workspace)
    if tidied.exit_code == 0:  # otherwise the command emptied the temp folder
        read_reports(Reports(sandbox, folder), ran.output, tally)
    sandbox.run(["rm", "-rf", folder], timeout=TIDY_SECONDS)
    timed_out = ran.stopped == "timeout"
    assert ran.exit_code is not None  # only a background job has none
    return Check(
        command, ran.exit_code, ran.seconds, ran.explained, timed_out, tuple(sorted(tally.runners)), tally.tests()
    )


class Reports:
    """The files that end.sh leaves. A large one is in pieces, named NAME~aaaa, NAME~aaab and so on."""

    def __init__(self, sandbox: Sandbox, folder: str) -> None:
        self.sandbox = sandbox
        self.pieces: defaultdict[str, list[str]] = defaultdict(list)
        for name in sorted(sandbox.listdir(folder)):
            self.pieces[name.partition("~")[0]].append(f"{folder}/{name}")

    def named(self, suffix: str) -> list[str]:
        return [name for name in self.pieces if PurePath(name).suffix == suffix]

    def chunks(self, name: str) -> Iterator[bytes]:
        return map(self.sandbox.read, self.pieces[name])

    def blocks(self, name: str) -> Iterator[bytes]:
        """Chunks that end where a line does."""
        rest = b""
        for chunk in self.chunks(name):
            block, newline, rest = (rest + chunk).rpartition(b"\n")
            rest = rest[:MAX_LINE]
            if newline:
                yield block
        if rest:
            yield rest

    def lines(self, name: str) -> Iterator[str]:
        return (line for block in self.blocks(name) for line in clean(block).split("\n"))


def read_reports(reports: Reports, output: str, tally: Tally) -> None:
    for name in reports.named(".jsonl"):
        tally.add(from_probe(line for block in reports.blocks(name) for line in block.split(b"\n")))
    for name in reports.named(".go"):
        tally.add(go.read(list(reports.lines(f"{name}-package")), reports.lines(name)))
    for name in reports.named(".cargo"):
        tally.add(cargo.read(list(reports.lines(f"{name}-call")), reports.lines(name)))
    # The output is the last resort: under another runner, it may be quoting what a test started.
    if not tally.runners:
        lines = reports.lines("output") if "output" in reports.pieces else output.split("\n")
        tally.add(cargo.read(["{}", ""], lines))
    if tally.runners <= {"go"}:
        tally.add(go.unbuilt(output))
    if files := reports.named(".xml"):
        known = junit.endings(tally.seen.values())
        for name in files:
            tally.add(junit.read(reports.chunks(name), known))
