"""The sign of life that workers leave in Redis. RQ's own lingers for minutes after a worker has died."""

import os
import socket

import msgspec
from django.conf import settings

from runs import bus

ALIVE_KEY = "agentdesk:worker-alive"
BEAT_KEYS = "agentdesk:worker:"
BEAT_S = 2
ALIVE_S = 4 * BEAT_S


class Beat(msgspec.Struct, frozen=True, order=True):
    machine: str
    host: str
    pid: int
    horse: int  # the process that does its run, or 0
    load: float
    cores: int
    memory: float  # percent in use


def beat(horse: int) -> tuple[str, bytes]:
    """This worker's key, and what it says there."""
    import psutil

    load = os.getloadavg()[0], os.cpu_count() or 1, psutil.virtual_memory().percent
    said = Beat(socket.gethostname(), settings.HOST, os.getpid(), horse, *load)
    return f"{BEAT_KEYS}{said.host}:{said.pid}", msgspec.json.encode(said)


def heard() -> list[Beat]:
    from redis import RedisError

    try:
        redis = bus.connection()
        found = [redis.get(key) for key in set(redis.scan_iter(f"{BEAT_KEYS}*", count=1000))]
    except RedisError:
        return []
    return sorted(msgspec.json.decode(said, type=Beat) for said in found if isinstance(said, bytes))


def any_alive() -> bool:
    """Redis answers, and a worker, idle or busy, was heard from in the last seconds."""
    from redis import RedisError

    try:
        return bool(bus.connection().exists(ALIVE_KEY))
    except RedisError:
        return False
