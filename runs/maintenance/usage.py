"""Each run's CPU and memory. The scheduler of its host measures them, and Redis carries them to the dashboard."""

import json
import socket
import time
from contextlib import suppress
from dataclasses import dataclass, field

import psutil
from django.conf import settings
from django.utils import timezone

from runs import bus
from runs.models import Run, Status

SAMPLE_S = 2
KEPT_S = 4 * SAMPLE_S


def key(run: int) -> str:
    return f"agentdesk:load:{run}"


def load(run: Run) -> tuple[float, int] | None:
    """The percent of one core and the resident bytes of all of a running run's processes, if lately measured."""
    if run.status != Status.RUNNING or not bus.may_be_up():
        return None
    from redis import RedisError

    with suppress(RedisError):
        if isinstance(found := bus.connection().get(key(run.pk)), bytes):
            percent, memory = json.loads(found)
            return percent, memory
    return None


def measure(pid: int) -> tuple[float, int]:
    """CPU seconds so far, and bytes. The time of a command that has ended is counted in its parent's."""
    top = psutil.Process(pid)
    seconds, memory = 0.0, 0
    for process in (top, *top.children(recursive=True)):
        with suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])
            memory += process.memory_info().rss
    return seconds, memory


@dataclass
class Meter:
    last: dict[int, tuple[float, float]] = field(default_factory=dict)  # by pid: when, and its CPU seconds then

    def sample(self) -> None:
        from redis import RedisError

        before, self.last = self.last, {}
        here = Run.objects.filter(
            host=settings.HOST,
            status=Status.RUNNING,
            lease_until__gt=timezone.now(),
            owner__startswith=f"{socket.gethostname()}:",
        )
        for run, owner in here.values_list("pk", "owner"):
            pid = int(owner.rpartition(":")[2])
            with suppress(psutil.Error, RedisError):
                seconds, memory = measure(pid)
                self.last[pid] = (now := time.monotonic(), seconds)
                if pid in before:
                    then, earlier = before[pid]
                    percent = max(0.0, 100 * (seconds - earlier) / (now - then))
                    bus.connection().set(key(run), json.dumps([round(percent, 1), memory]), ex=KEPT_S)
