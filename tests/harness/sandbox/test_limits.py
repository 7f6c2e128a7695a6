"""Resource limits. Every test command is bounded, so a limit that fails harms nothing."""

import os
import sys

import pytest

from agentdesk.harness.sandbox import Limits, limits
from agentdesk.harness.sandbox.view import PYTHON

SMALL = Limits(memory_mb=100, processes=50, disk_mb=10)
HOGS = {
    "memory": f"{PYTHON} -Ic 'import time; held = b\"x\" * 200_000_000; time.sleep(20)'",
    "processes": "for n in $(seq 150); do setsid sleep 20 & done; sleep 20",
    "disk": "for n in $(seq 50); do head -c 1000000 /dev/zero >big$n; sleep 0.05; done; sleep 20",
}


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize("kind", HOGS)
def test_the_command_over_a_limit_is_killed_and_others_continue(make, kind, background):
    with make(limits=SMALL) as box:
        bystander = box.start("sleep 60")
        outcome = box.poll(box.start(HOGS[kind]), 15) if background else box.run(HOGS[kind], timeout=15)
        assert outcome.stopped == kind
        assert box.run("sleep 0.3; rm -f big*", timeout=15).exit_code == 0
        assert box.poll(bystander).exit_code is None


def test_what_setup_left_running_is_spared_though_it_is_larger(make):
    with make(limits=SMALL) as box:
        assert not box.spare_running()
        box.run("for n in $(seq 40); do sleep 60 & done; echo $! >pid", timeout=15)
        assert box.spare_running()
        assert box.run("for n in $(seq 20); do sleep 20 & done; wait", timeout=15).stopped == "processes"
        assert box.run("kill -0 $(cat pid)", timeout=15).exit_code == 0


def test_one_file_cannot_outgrow_the_limit(make, workspace):
    with make(limits=SMALL) as box:
        assert box.run("head -c 50000000 /dev/zero >big", timeout=15).stopped == "disk"
    assert (workspace / "big").stat().st_size == 10 * limits.MB


def test_a_writer_is_stopped_when_the_machine_is_nearly_full(make, monkeypatch):
    monkeypatch.setattr(limits, "KEPT_FREE", 1 << 60)
    with make() as box:
        assert box.run(HOGS["disk"], timeout=15).stopped == "disk"
        assert box.run("sleep 0.3; rm big*", timeout=15).exit_code == 0


@pytest.mark.skipif(sys.platform != "linux", reason="about /proc")
def test_commands_give_way_to_the_rest_of_the_machine(either):
    score, niceness = either.run("cat /proc/self/oom_score_adj; nice", timeout=15).output.split()
    assert (int(score), int(niceness)) == (1000, min(os.nice(0) + 5, 19))
