"""The heartbeats that workers write to Redis. RQ's own outlast a dead worker by minutes."""

import os
import socket

import msgspec
import psutil
from django.conf import settings
from redis import RedisError

from runs import bus

ALIVE_KEY = "agentdesk:worker-alive"
BEAT_KEYS = "agentdesk:worker:"
BEAT_S = 2
ALIVE_S = 4 * BEAT_S


class Beat(msgspec.Struct, frozen=True, order=True):
    machine: str
    host: str
    pid: int
    horse: int  # the pid of RQ's work horse, the child process that works on a run, or 0
    load: float
    cores: int
    memory: float  # percent in use


def beat(horse: int) -> tuple[str, bytes]:
    """Returns this worker's key and the heartbeat to store under it."""
    load = os.getloadavg()[0], os.cpu_count() or 1, psutil.virtual_memory().percent
    value = Beat(socket.gethostname(), settings.HOST, os.getpid(), horse, *load)
    return f"{BEAT_KEYS}{value.host}:{value.pid}", msgspec.json.encode(value)


def workers() -> list[Beat]:
    try:
        redis = bus.connection()
        found = [redis.get(key) for key in set(redis.scan_iter(f"{BEAT_KEYS}*", count=1000))]
    except RedisError:
        return []
    return sorted(msgspec.json.decode(value, type=Beat) for value in found if isinstance(value, bytes))


def any_alive() -> bool:
    """Tells whether Redis answers and some worker, idle or busy, has sent a heartbeat in the last few seconds."""
    try:
        return bool(bus.connection().exists(ALIVE_KEY))
    except RedisError:
        return False
