"""The HTTP and stdio transports, in the form that the SDK's client takes."""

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
    """The caller applies the timeout. The host's proxy and .netrc are not used, and no redirect leaves the origin."""
    async with (
        httpx2.AsyncClient(headers=headers, timeout=None, trust_env=False) as http,
        streamable_http_client(url, http_client=http) as streams,
    ):
        yield streams


@asynccontextmanager
async def over_socket(connection: socket.socket) -> AsyncIterator[Any]:
    """The SDK's own stdio transport would start the server on the host."""
    reader, writer = await asyncio.open_unix_connection(sock=connection, limit=MAX_MESSAGE)
    received, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()

    async def receive() -> None:
        while line := await reader.readline():
            if b'"jsonrpc"' not in line:  # a banner, or a stray print
                continue
            try:
                message = jsonrpc_message_adapter.validate_json(line, by_name=False)
            except ValueError:
                raise ConnectionError("it sent a garbled message") from None
            await received.send(SessionMessage(message))
        raise ConnectionError("it ended")

    async def send() -> None:
        async for sent in to_send:
            writer.write(sent.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
            await writer.drain()

    try:
        with received, incoming, outgoing, to_send:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(receive)
                tasks.start_soon(send)
                yield incoming, outgoing
                tasks.cancel_scope.cancel()
    finally:
        writer.transport.abort()
