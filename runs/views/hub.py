"""One Redis reader for the whole process, fanned out to every open stream."""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import msgspec
from django.conf import settings
from django.db import connection
from redis import RedisError
from redis.asyncio import Redis

from runs import bus

POLL_S = 2  # while Redis is down
HEARTBEAT_S = 10  # while it is up, for a signal that was lost and for a worker that died without one
MAX_PIECES = 5000  # of streamed text, kept for a browser that has stopped reading
T = TypeVar("T")


class Listener:
    """Collects what has happened since one stream last sent an update."""

    def __init__(self, run: int | None) -> None:
        self.run = run  # None for all runs, without their text
        self.changed = True
        self.text: deque[str] = deque(maxlen=MAX_PIECES)
        self.woken = asyncio.Event()

    def receive(self, signal: bus.Signal) -> None:
        if signal.text and signal.run == self.run:
            self.text.append(signal.text)
            self.woken.set()
        elif not signal.text and self.run in (None, signal.run):
            self.text.clear()  # the log has it by now
            self.wake()

    def wake(self) -> None:
        self.changed = True
        self.woken.set()


class Hub:
    def __init__(self) -> None:
        self.listeners: set[Listener] = set()
        self.reads: dict[Hashable, asyncio.Task[Any]] = {}
        self.connected = False

    @contextmanager
    def listen(self, run: int | None) -> Iterator[Listener]:
        if not self.listeners:
            self.tasks = [asyncio.create_task(self.read_signals()), asyncio.create_task(self.poll())]
        self.listeners.add(listener := Listener(run))
        try:
            yield listener
        finally:
            self.listeners.remove(listener)
            if not self.listeners:
                self.connected = False
                for task in self.tasks:
                    task.cancel()

    async def read_signals(self) -> None:
        while True:
            with suppress(RedisError, OSError, msgspec.DecodeError):
                async with Redis.from_url(settings.REDIS_URL) as redis, redis.pubsub() as channel:
                    await channel.subscribe(bus.CHANNEL)
                    while True:
                        self.deliver(await channel.get_message(timeout=HEARTBEAT_S))
            self.connected = False
            await asyncio.sleep(POLL_S)

    def deliver(self, message: dict[str, Any] | None) -> None:
        if message and message["type"] == "subscribe":
            self.connected = True
            self.wake_all()  # for what was published before now
        elif message:
            signal = msgspec.json.decode(message["data"], type=bus.Signal)
            if not signal.text:
                self.reads.clear()
            for listener in self.listeners:
                listener.receive(signal)

    async def poll(self) -> None:
        waited = 0.0
        while True:
            await asyncio.sleep(POLL_S)
            waited += POLL_S
            if waited >= HEARTBEAT_S or not self.connected:
                waited = 0
                self.wake_all()

    def wake_all(self) -> None:
        self.reads.clear()
        for listener in self.listeners:
            listener.wake()

    async def read(self, function: Callable[..., T], *arguments: Hashable) -> T:
        """Calls `function` in a thread, once for all the streams that ask after the same signal."""
        key, reads = (function, arguments), self.reads
        if not (task := reads.get(key)):
            task = reads[key] = asyncio.create_task(asyncio.to_thread(then_disconnect, function, *arguments))
            task.add_done_callback(lambda done: reads.get(key) is done and reads.pop(key))
        result: T = await asyncio.shield(task)
        return result


def then_disconnect(function: Callable[..., T], *arguments: Hashable) -> T:
    try:
        return function(*arguments)
    finally:
        connection.close()


hub = Hub()
