"""Streams server-sent events to a page: its changed parts, its new timeline rows and the model's text."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from django.db import connection
from django.http import HttpRequest, StreamingHttpResponse

from runs.access import pairing
from runs.models import Device

from .guards import device_secret
from .hub import hub

REST_S = 0.02  # between sends, so that a burst becomes one
LIST_REST_S = 0.5  # a page about all runs hears from each of them
PING_S = 2  # a dead connection can look open for minutes, so a page takes silence for its loss


@dataclass(frozen=True)
class Update:
    parts: tuple[str, ...]  # elements that take the place of those with the same id
    rows: str = ""  # for the end of the timeline
    seq: int = 0  # the last event that this takes in


Reader = Callable[[int | None, int], Update]  # given the run, and the last event that the browser has


def respond(request: HttpRequest, read: Reader, run: int | None = None) -> StreamingHttpResponse:
    after = number(request.headers.get("Last-Event-ID") or request.GET.get("after", ""))
    connection.close()  # Django would hold it for as long as the stream lasts
    # Neither the gzip middleware nor a proxy may gather events before it passes them on.
    headers = {"Content-Encoding": "identity", "X-Accel-Buffering": "no", "Cache-Control": "no-store"}
    messages = follow(pairing.digest(device_secret(request)), read, run, after)
    return StreamingHttpResponse(messages, content_type="text/event-stream", headers=headers)


async def follow(device: str, read: Reader, run: int | None, after: int) -> AsyncIterator[str]:
    sent: tuple[str, ...] = ()
    with hub.listen(run) as listener:
        while True:
            listener.woken.clear()
            if listener.changed:
                listener.changed = False
                devices, update = await hub.read(look, read, run, after)
                if device not in devices:
                    yield message("revoked", "")
                    return
                parts = "".join(part for part in update.parts if part not in sent)
                yield message("update", {"parts": parts, "rows": update.rows, "now": time.time()}, update.seq)
                sent, after = update.parts, update.seq
            if listener.text and not listener.changed:
                text = "".join(listener.text)
                listener.text.clear()
                yield message("text", text)
            await asyncio.sleep(REST_S if run else LIST_REST_S)
            try:
                await asyncio.wait_for(listener.woken.wait(), PING_S)
            except TimeoutError:
                yield message("ping", "")


def look(read: Reader, run: int | None, after: int) -> tuple[set[str], Update]:
    """Reads the signed-in devices and the update together, so that all streams share one thread and one connection."""
    return set(Device.objects.values_list("digest", flat=True)), read(run, after)


def message(name: str, data: object, seq: int | None = None) -> str:
    """Formats one event. The data is JSON, so it has no line break that could end the event early."""
    return ("" if seq is None else f"id: {seq}\n") + f"event: {name}\ndata: {json.dumps(data)}\n\n"


def number(text: str) -> int:
    """Parses a number from a query or a header. Anything else gives 0."""
    return int(text) if text.isdecimal() and len(text) < 10 else 0
