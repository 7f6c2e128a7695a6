"""What `serve` costs while idle, and how soon it starts a run: PYTHONPATH=tests python tests/ops/benchmark.py"""

import statistics
import tempfile
import time
from pathlib import Path

import psutil

from desk import Desk, until
from referee import Referee, call
from referee.script import Player
from repos import make_repo

IDLE_S = 30
RUNS = 5
CREATED = "from runs.models import Run; print(Run.objects.last().created.timestamp())"
SPEC = "# Give up\n\n## Done means\n\n- `true`\n"


def idle(server):
    top = psutil.Process(server.process.pid)
    family = [top, *top.children(recursive=True)]
    before = [sum(process.cpu_times()[:2]) for process in family]
    time.sleep(IDLE_S)
    rows = [
        (p.memory_full_info().pss / 1e6, 100 * (sum(p.cpu_times()[:2]) - used) / IDLE_S, " ".join(p.cmdline())[-40:])
        for p, used in zip(family, before, strict=True)
    ]
    for row in [*rows, (sum(row[0] for row in rows), sum(row[1] for row in rows), "in all")]:
        print("{:6.1f} MB PSS {:5.2f}% CPU  {}".format(*row))


def first_request(desk, api, repo):
    """From the moment that the run is stored. It includes the clone, the sandbox and the baseline."""
    api.player = Player(call("finish", outcome="blocked", summary="No.") for _ in range(1))
    asked = len(api.log)
    run = desk.json("queue", "-", "--repo", repo, input=SPEC)["id"]
    until(lambda: len(api.log) > asked)
    arrived = api.log[asked].arrived + time.time() - time.monotonic()
    desk.wait_for(run, "blocked")
    return arrived - float(desk.cli("shell", "-c", CREATED).stdout.split()[-1])


def seconds(desk, command):
    time.sleep(4)  # until the last command's preflight is over
    started = time.monotonic()
    ran = desk.cli(*command)
    assert ran.returncode == 0, ran.stderr
    return time.monotonic() - started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Referee(None) as api:
        desk, repo = Desk(Path(folder), api.url), make_repo(Path(folder, "repo"), {"README": "Hello"})
        desk.env["DBUS_SYSTEM_BUS_ADDRESS"] = f"unix:path={folder}/no-bus"
        with desk.serve(workers=2) as server:
            time.sleep(3)
            idle(server)
            print("queue to first request:", *(f"{first_request(desk, api, repo):.2f} s" for _ in range(RUNS)))
            spec = Path(folder, "spec.md")
            spec.write_text(SPEC)
            for command in (["list"], ["show", 1], ["queue", spec, "--repo", repo, "--at", "03:00"]):
                print(f"{command[0]}: {statistics.median(seconds(desk, command) for _ in range(RUNS)):.2f} s")
            print("With runs queued for later:")
            idle(server)
