"""Whole runs at a usual size and at ten times that: PYTHONPATH=tests python tests/benchmarks/scale.py [CASE ...]"""

import argparse
import re
import resource
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from support.app import App
from support.referee import Referee, call
from support.repos import make_repo

TIMEOUT_S = 1800
POLL_S = 0.05
FILES = {"answer.txt": "41\n", "check.sh": "grep -qx 42 answer.txt\n"}
CALC = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "tests/test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
}
PYTEST = "python -m pytest -q"
FIX = call("edit_file", path="answer.txt", old_str="41", new_str="42")
DONE = call("finish", outcome="done", summary="Fixed it.")
PER_FILE = 100  # tests, or functions


@dataclass
class Measurements:
    wall: float = 0
    cpu: float = 0
    peak_mb: int = 0
    first_request: float = 0


def cpu_seconds():
    """Sums the CPU time of all child processes, ended or not. The referee is a thread, so it is left out."""
    ended, living = resource.getrusage(resource.RUSAGE_CHILDREN), 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            living += sum(process.cpu_times()[:4])
    return ended.ru_utime + ended.ru_stime + living


def peak_mb():
    """The high-water mark of our largest process. `ru_maxrss` would count git and the project's tests too."""
    marks = [0]
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error, OSError):
            if any(Path(word).name.startswith("agentdesk") for word in process.cmdline()[:5]):
                marks += map(int, re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()))
    return max(marks) // 1024


class Benchmark:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.measurements = folder, stack, Measurements()
        self.app = App(folder)

    def prepare(self, files, check="sh check.sh"):
        repo, spec = make_repo(self.folder / "repo", files), self.folder / "spec.md"
        limits = "max_turns: 100000\nmax_usd: 100000"
        spec.write_text(f"---\n{limits}\n---\n# Fix the answer\n\n## Done means\n\n- `{check}`\n")
        self.command = ("run", spec, "--repo", repo)
        self.app.json("list")  # makes the database

    def script(self, *steps):
        self.api = self.stack.enter_context(Referee((step for step in steps), thinking=False))
        self.app.env["ANTHROPIC_BASE_URL"] = self.api.url

    @contextmanager
    def measuring(self):
        measurements, over, asked = self.measurements, threading.Event(), len(self.api.log)

        def watch():
            while not over.wait(POLL_S):
                measurements.peak_mb = max(measurements.peak_mb, peak_mb())

        cpu, began = cpu_seconds(), time.monotonic()
        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            over.set()
        measurements.wall, measurements.cpu = time.monotonic() - began, cpu_seconds() - cpu
        measurements.first_request = self.api.log[asked].arrived - began

    def run(self, *steps):
        self.script(*steps, DONE)
        with self.measuring():
            return self.app.json(*self.command, timeout=TIMEOUT_S)["status"]


def files(bench, count):
    """Python modules, a hundred to a folder. The model searches them, and edits one file."""
    modules = {f"lib/p{n // 100}/m{n}.py": f"def value_{n}(x):\n    return x + {n}\n" for n in range(count)}
    bench.prepare(FILES | modules)
    return bench.run(call("search", pattern=r"value_7\("), FIX)


def diff(bench, lines):
    """Half of the diff's lines are removed and half are added, in modules that have a test."""
    body = "".join(f"def scale_{n}(x):\n    return x * {n} + OLD\n\n\n" for n in range(PER_FILE))
    modules = {f"lib/m{n}.py": f"OLD, NEW = 0, 1\n\n\n{body}" for n in range(lines // (2 * PER_FILE))}
    test = "from lib.m0 import scale_2\n\n\ndef test_scale():\n    assert scale_2(3) == 7\n"
    bench.prepare(modules | {"tests/test_lib.py": test}, PYTEST)
    return bench.run(call("bash", command="sed -i 's/+ OLD/+ NEW/' lib/*.py"))


def tests(bench, count):
    """pytest tests, one of which fails on the base."""
    body = "".join(f"def test_{n}():\n    assert abs(-{n}) == {n}\n\n\n" for n in range(PER_FILE))
    suite = {f"tests/test_{n}.py": body for n in range(count // PER_FILE)}
    bench.prepare(CALC | suite, PYTEST)
    return bench.run(call("edit_file", path="calc.py", old_str="a - b", new_str="a + b"))


def output(bench, megabytes):
    """Printed by one command of the model's, and by each run of the check."""
    noise = f"yes 'one more line of a very talkative build' | head -c {megabytes}000000"
    bench.prepare(FILES | {"check.sh": f"{noise}\n{FILES['check.sh']}"})
    return bench.run(call("bash", command=noise), FIX)


def resume(bench, turns):
    """A run gives up after so many turns. From the reply on, an idle worker takes it to its verdict."""
    bench.prepare(FILES)
    steps = (call("bash", command=f"seq {turn * 150} {turn * 150 + 149}") for turn in range(turns))
    bench.script(*steps, call("finish", outcome="blocked", summary="Which answer?"), FIX, DONE)
    run = bench.app.json(*bench.command, timeout=TIMEOUT_S)
    with bench.app.serve(), bench.measuring():
        bench.app.cli("reply", run["id"], "It is 42.")
        return bench.app.wait_for(run["id"], "verified", "needs_review", "failed")["status"]


def runs(bench, count):
    """Concurrent runs on one project and one data folder, each with a referee of its own."""
    bench.prepare(FILES)
    urls = []
    for _ in range(count):
        bench.script(FIX, DONE)
        urls.append(bench.api.url)
    with bench.measuring():
        started = []
        for url in urls:
            bench.app.env["ANTHROPIC_BASE_URL"] = url
            started.append(bench.stack.enter_context(bench.app.start(*bench.command)))
        for run in started:
            run.process.wait(TIMEOUT_S)
    return ", ".join(sorted({run["status"] for run in bench.app.json("list")}))


CASES = {
    "files": (files, 100_000, "files"),
    "diff": (diff, 50_000, "lines of diff"),
    "tests": (tests, 20_000, "tests"),
    "output": (output, 100, "MB of output"),
    "resume": (resume, 5_000, "turns, resumed"),
    "runs": (runs, 20, "runs at once"),
}


def row(case, size, unit):
    with tempfile.TemporaryDirectory(prefix="scale-") as folder, ExitStack() as stack:
        bench = Benchmark(Path(folder), stack)
        verdict, f = case(bench, size), bench.measurements
    return f"| {size:,} {unit} | {f.first_request:.1f} | {f.wall:.1f} | {f.cpu:.1f} | {f.peak_mb} | {verdict} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; all by default")
    parser.add_argument("--small", action="store_true", help="only the usual size")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"There is no case {min(unknown)!r}. Choose from {', '.join(CASES)}.")
    print("| Case | First request, s | Wall, s | CPU, s | Peak, MB | Verdict |\n|---|--:|--:|--:|--:|---|")
    for name in arguments.cases or CASES:
        case, size, unit = CASES[name]
        for each in (size // 10,) if arguments.small else (size // 10, size):
            print(row(case, each, unit), flush=True)


if __name__ == "__main__":
    main()
