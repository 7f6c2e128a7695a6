"""The two ways to a server, in the shape that the SDK's client takes."""

import asyncio
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import anyio
import httpx2
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

MAX_MESSAGE = 16_000_000  # bytes


@asynccontextmanager
async def over_http(url: str, headers: Mapping[str, str]) -> AsyncIterator[Any]:
    """The caller keeps the time. No proxy or .netrc of the host's is used, and no redirect leaves the origin."""
    async with (
        httpx2.AsyncClient(headers=headers, timeout=None, trust_env=False) as http,
        streamable_http_client(url, http_client=http) as streams,
    ):
        yield streams


@asynccontextmanager
async def over_socket(conversation: socket.socket) -> AsyncIterator[Any]:
    """The SDK's own stdio transport would start the server on the host."""
    reader, writer = await asyncio.open_unix_connection(sock=conversation, limit=MAX_MESSAGE)
    heard, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, to_say = anyio.create_memory_object_stream[SessionMessage]()

    async def listen() -> None:
        while line := await reader.readline():
            if b'"jsonrpc"' not in line:  # a banner, or a stray print
                continue
            try:
                message = jsonrpc_message_adapter.validate_json(line, by_name=False)
            except ValueError:
                raise ConnectionError("it sent a garbled message") from None
            await heard.send(SessionMessage(message))
        raise ConnectionError("it ended")

    async def speak() -> None:
        async for said in to_say:
            writer.write(said.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
            await writer.drain()

    try:
        with heard, incoming, outgoing, to_say:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(listen)
                tasks.start_soon(speak)
                yield incoming, outgoing
                tasks.cancel_scope.cancel()
    finally:
        writer.transport.abort()
