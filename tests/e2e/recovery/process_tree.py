"""The processes that one `serve` after another started. Nothing outside this record is ever signalled."""

import signal
import sys
from collections import defaultdict
from contextlib import suppress

import psutil

PROGRAMS = {"redis": "-server", "web": "ops.web", "pool": "--forked"}  # a word of each one's command line


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def send(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # psutil checks that the pid has not been reused
            process.send_signal(number)


class ProcessTree:
    def __init__(self):
        self.members = {}  # by pid; orphans stay
        self.children = {}

    def adopt(self, pid):
        self.members[pid] = psutil.Process(pid)

    def refresh(self):
        self.children = defaultdict(list)
        for pid in psutil.pids():
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                self.children[process.ppid()].append(process)
        living = [process for process in self.members.values() if is_alive(process)]
        self.members = {process.pid: process for process in self.below(living) if is_alive(process)}
        return list(self.members.values())

    def below(self, processes):
        """Them and their descendants."""
        for process in processes:
            yield process
            yield from self.below(self.children.get(process.pid, ()))

    def under(self, parent, word):
        """The children of `parent` with this word in their command line, but for the shells that tether them."""
        found = []
        for process in self.children.get(parent, ()):
            with suppress(psutil.Error):
                if process.name() != "sh" and word in " ".join(process.cmdline()).replace(sys.executable, ""):
                    found.append(process)
        return found

    def end(self):
        send(self.refresh(), signal.SIGKILL)
