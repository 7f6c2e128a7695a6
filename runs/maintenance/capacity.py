"""Whether this host has room for another run."""

import shutil
from pathlib import Path

import psutil
from django.conf import settings

LEAST_DISK = 500_000_000
LEAST_MEMORY = 150_000_000  # about what a run's own process takes
CGROUP = Path("/sys/fs/cgroup")


def shortage() -> str:
    """Returns why this host should take no new run, or an empty string."""
    if (free := free_disk()) < LEAST_DISK:
        return f"The disk has only {free / 1e6:.0f} MB free, and a run needs {LEAST_DISK / 1e6:.0f} MB to start."
    if (free := free_memory()) < LEAST_MEMORY:
        return f"Only {free / 1e6:.0f} MB of memory is free, and a run needs {LEAST_MEMORY / 1e6:.0f} MB to start."
    return ""


def free_disk() -> int:
    return shutil.disk_usage(settings.HOME if settings.HOME.exists() else settings.HOME.parent).free


def free_memory() -> int:
    """psutil sees the whole machine, also from a container that may use only a part of it."""
    available = psutil.virtual_memory().available
    try:
        limit = int((CGROUP / "memory.max").read_text())
        used = dict(line.split() for line in (CGROUP / "memory.stat").read_text().splitlines())
    except (OSError, ValueError):  # no container, or a limit of "max"
        return available
    return max(0, min(available, limit - int(used["anon"]) - int(used["shmem"])))  # its file cache can be dropped
