"""Signals over Redis: "run 7 has something new", and text as it streams. Losing any of it loses nothing."""

import time
from functools import cache
from typing import TYPE_CHECKING

import msgspec
from django.conf import settings

if TYPE_CHECKING:
    from redis import Redis

CHANNEL = "agentdesk"
TIMEOUT_S = 1
BACKOFF_S = 2  # after a failure, so that a dead Redis does not slow a run down
backoff_until = 0.0


class Signal(msgspec.Struct, frozen=True, omit_defaults=True):
    run: int
    text: str = ""  # streamed by the model; without it, the run's row or log has changed


@cache
def connection() -> "Redis":
    from redis import Redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    retry = Retry(NoBackoff(), 1)
    return Redis.from_url(settings.REDIS_URL, socket_timeout=TIMEOUT_S, socket_connect_timeout=TIMEOUT_S, retry=retry)


def may_be_up() -> bool:
    """Lets commands skip the slow import of the Redis client while `serve` is down."""
    return settings.REDIS_SOCKET is None or settings.REDIS_SOCKET.exists()


def publish(run: int, text: str = "") -> None:
    global backoff_until
    if time.monotonic() < backoff_until or not may_be_up():
        return
    from redis import RedisError

    try:
        connection().publish(CHANNEL, msgspec.json.encode(Signal(run, text)))
    except RedisError:
        backoff_until = time.monotonic() + BACKOFF_S
