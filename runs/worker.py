"""The sign of life that workers leave in Redis. RQ's own lingers for minutes after a worker has died."""

from . import bus

ALIVE_KEY = "agentdesk:worker-alive"
BEAT_S = 2
ALIVE_S = 4 * BEAT_S


def any_alive() -> bool:
    """Redis answers, and a worker, idle or busy, was heard from in the last seconds."""
    from redis import RedisError

    try:
        return bool(bus.connection().exists(ALIVE_KEY))
    except RedisError:
        return False
