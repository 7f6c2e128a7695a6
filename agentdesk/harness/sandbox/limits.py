"""Keeps a sandbox within its memory, processes and disk. It watches from outside, so it needs no cgroup."""

import os
import re
import resource
import shutil
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress

import psutil

from .config import MACOS, Layout, SandboxConfig
from .executor.process_tree import label_of
from .folders import size
from .process import Process

MB = 1 << 20
MEMORY_SHARE = 0.5  # of the machine's
PROCESSES = 1_000
DISK_MB = 20_000
KEPT_FREE = 1_000 * MB
SMALL_WRITE = MB  # allowed on a full disk, so that cleaning up works
SMALL_FILE = 16 * MB
THREADS_EACH, LEAST_THREADS = 8, 2_000
BUSY_S, QUIET_S = 0.1, 1.0  # between polls: while a command runs or its usage grows, and otherwise
RECOUNT_S = 5
REST = 20  # a pause is this many times as long as a poll took, so that polling uses little CPU

Commands = Mapping[int, list[psutil.Process]]  # by label


def kernel_limits(config: SandboxConfig) -> dict[int, int]:
    """Returns rlimits against what can happen between two polls: one huge file, or a fork bomb."""
    room = max(shutil.disk_usage(config.workspace).free - KEPT_FREE, SMALL_FILE)
    limits = {resource.RLIMIT_FSIZE: min((config.limits.disk_mb or DISK_MB) * MB, room), resource.RLIMIT_CORE: 0}
    kernel = [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]]
    if config.sandboxed and not MACOS and kernel >= [5, 14]:  # older ones count the user's threads outside as well
        limits[resource.RLIMIT_NPROC] = max(THREADS_EACH * (config.limits.processes or PROCESSES), LEAST_THREADS)
    return limits


class Disk:
    """Tracks disk use. Measuring is slow, so it is done periodically and when free space has dropped enough."""

    def __init__(self, config: SandboxConfig, layout: Layout) -> None:
        self.limit = (config.limits.disk_mb or DISK_MB) * MB
        self.workspace = config.workspace
        self.folders = [config.scratch, *(place.outside for place in layout.places if place.writable)]
        self.used, self.free, self.due = 0, 0, 0.0
        self.over: tuple[int, Mapping[int, int]] | None = None  # the excess when first seen, and the writes until then

    def excess(self) -> int:
        free, began = shutil.disk_usage(self.workspace).free, time.monotonic()
        lost = self.free - free
        if began >= self.due or (abs(lost) > SMALL_WRITE and self.used + max(lost, 0) > self.limit):
            self.used, self.free = size(*self.folders), free
            self.due = began + max(RECOUNT_S, REST * (time.monotonic() - began))
        return max(self.used - self.limit, KEPT_FREE - free)

    def offender(self, commands: Commands) -> int | None:
        """Returns the label of a command that keeps writing while the excess grows, if there is one."""
        if (excess := self.excess()) <= 0:
            self.over = None
            return None
        written = _totals(commands, _written)
        if not self.over or excess < self.over[0]:
            self.over = excess, written
        since = {label: count - self.over[1].get(label, 0) for label, count in written.items()}
        label = max(since, key=since.__getitem__)
        if min(excess - self.over[0], since[label]) <= SMALL_WRITE:
            return None
        self.over = None
        return label


class Watchdog:
    """Polls the sandbox's processes from a thread, and kills the command that exceeds a limit."""

    def __init__(self, config: SandboxConfig, layout: Layout, process: Process) -> None:
        limits = config.limits
        self.memory = limits.memory_mb * MB if limits.memory_mb else psutil.virtual_memory().total * MEMORY_SHARE
        self.processes = limits.processes or PROCESSES
        self.disk = Disk(config, layout)
        self.process = process
        self.root = psutil.Process(process.identity[0])
        self.own = {child.pid for child in self.root.children()}  # the executor, when bubblewrap is its parent
        self.spared: set[int] = set()
        self.closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def close(self) -> None:
        self.closed.set()
        self.process.called.set()

    def commands(self) -> Commands:
        found = defaultdict(list)
        with suppress(psutil.Error):
            orphans = self.process.marked() if MACOS else []  # macOS gives orphans to launchd, not to the executor
            for child in {*self.root.children(recursive=True), *orphans}:
                with suppress(psutil.Error, OSError):
                    if child.pid not in self.own and child.status() != psutil.STATUS_ZOMBIE:
                        found[label_of(child.pid)].append(child)
        return found

    def _watch(self) -> None:
        called, pause, memory = self.process.called, None, 0
        while True:
            called.wait(pause)
            if self.closed.wait(BUSY_S):
                return
            called.clear()
            began, commands = time.thread_time(), self.commands()
            before, memory = memory, sum(_totals(commands, _resident).values())
            if commands:
                with suppress(OSError):  # the sandbox or its folders went meanwhile
                    self._enforce(commands, memory)
            busy = self.disk.over or memory > before or commands.keys() - self.spared
            pause = 0 if busy and commands else QUIET_S if commands else None
            self.closed.wait(min(REST * (time.thread_time() - began), QUIET_S))

    def _enforce(self, commands: Commands, resident: int) -> None:
        if (label := self._largest(_totals(commands, lambda _: 1), self.processes)) is not None:
            self._kill(commands, label, "processes")
        elif (
            resident > self.memory
            and (label := self._largest(_totals(commands, _proportional), self.memory)) is not None
        ):
            self._kill(commands, label, "memory")
        elif (label := self.disk.offender(commands)) is not None:
            self._kill(commands, label, "disk")

    def _largest(self, use: Mapping[int, int], limit: float) -> int | None:
        """Picks the command to kill if the total exceeds `limit`. Services are picked only if they alone exceed it."""
        if sum(use.values()) <= limit:
            return None
        spared = use.keys() & self.spared
        candidates = spared if sum(use[label] for label in spared) > limit else use.keys() - spared
        return max(candidates, key=use.__getitem__)

    def _kill(self, commands: Commands, label: int, reason: str) -> None:
        self.process.call("kill", label=label, reason=reason)
        for process in commands[label]:  # one that changed its label is hidden from the executor
            with suppress(psutil.Error):
                process.kill()


def _totals(commands: Commands, measure: Callable[[psutil.Process], int]) -> dict[int, int]:
    totals = dict.fromkeys(commands, 0)
    for label, processes in commands.items():
        for process in processes:
            with suppress(psutil.Error):
                totals[label] += measure(process)
    return totals


def _resident(process: psutil.Process) -> int:
    return int(process.memory_info().rss)


def _proportional(process: psutil.Process) -> int:
    """Returns proportional memory use, which is slower to read but counts shared pages once."""
    if sys.platform == "linux":
        with suppress(psutil.AccessDenied):
            memory = process.memory_full_info()
            return int(memory.pss + memory.swap)
    return _resident(process)


def _written(process: psutil.Process) -> int:
    """Returns the bytes written by a process and its finished children. On macOS, CPU time stands in for that."""
    if sys.platform == "linux":
        counters = process.io_counters()
        return int(max(counters.write_bytes, counters.write_chars))
    return int(sum(process.cpu_times()[:2]) * 1_000 * MB)
