"""What `serve` costs while idle, and how soon it starts a run: PYTHONPATH=tests python tests/benchmarks/commands.py"""

import statistics
import tempfile
import time
from pathlib import Path

import psutil

from support.app import App, until
from support.referee import Referee, call
from support.referee.script import Player
from support.repos import make_repo

IDLE_S = 30
SETTLE_S = 5  # until the start, or the last command's run or preflight, is over
RUNS = 5
CREATED = "from runs.models import Run; print(Run.objects.last().created.timestamp())"
SPEC = "# Give up\n\n## Done means\n\n- `true`\n"


def cpu_seconds(top):
    """The time of a process that has ended is counted in its parent's."""
    return sum(sum(process.cpu_times()[:4]) for process in (top, *top.children(recursive=True)))


def idle(server):
    time.sleep(SETTLE_S)
    top = psutil.Process(server.process.pid)
    before = cpu_seconds(top)
    time.sleep(IDLE_S)
    after = cpu_seconds(top)
    processes = [top, *top.children(recursive=True)]
    pss = sum(process.memory_full_info().pss for process in processes if process.status() != psutil.STATUS_ZOMBIE)
    print(f"idle: {pss / 1e6:.0f} MB PSS, {100 * (after - before) / IDLE_S:.2f}% CPU")


def first_request(app, api, repo):
    """Times a run from being stored to its first request, including the clone, the sandbox and the baseline."""
    api.player = Player(call("finish", outcome="blocked", summary="No.") for _ in range(1))
    asked = len(api.log)
    run = app.json("queue", "-", "--repo", repo, input=SPEC)["id"]
    until(lambda: len(api.log) > asked)
    arrived = api.log[asked].arrived + time.time() - time.monotonic()
    app.wait_for(run, "blocked")
    return arrived - float(app.cli("shell", "-c", CREATED).stdout.split()[-1])


def seconds(app, command):
    time.sleep(SETTLE_S)
    started = time.monotonic()
    ran = app.cli(*command)
    assert ran.returncode == 0, ran.stderr
    return time.monotonic() - started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Referee(None) as api:
        app, repo = App(Path(folder), api.url), make_repo(Path(folder, "repo"), {"README": "Hello"})
        with app.serve(workers=2) as server:
            idle(server)
            print("queue to first request:", *(f"{first_request(app, api, repo):.2f} s" for _ in range(RUNS)))
            spec = Path(folder, "spec.md")
            spec.write_text(SPEC)
            queue = ["queue", spec, "--repo", repo]
            commands = {"list": ["list"], "show": ["show", 1], "queue": queue, "for later": [*queue, "--at", "in 2h"]}
            api.player = Player(call("finish", outcome="blocked", summary="No.") for _ in range(RUNS))
            for name, command in commands.items():
                print(f"{name}: {statistics.median(seconds(app, command) for _ in range(RUNS)):.2f} s")
            print("With runs queued for later:")
            idle(server)
