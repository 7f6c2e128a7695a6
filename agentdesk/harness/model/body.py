"""A request as the bytes that the Messages API takes."""

import re
from collections.abc import Sequence

import msgspec

from agentdesk.harness.model.protocol import Json, Request
from agentdesk.harness.model.text import well_formed

CACHE_MARK = {"cache_control": {"type": "ephemeral"}}  # the five-minute cache
ADAPTIVE_SINCE = (4, 6)  # older models refuse adaptive thinking, and most of them refuse effort
CLAUDE_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d\d?)(?!\d))?")


def encode(request: Request) -> bytes:
    body: Json = {"model": request.model, "max_tokens": request.max_tokens, **reasoning(request)}
    if request.max_tokens:  # the API refuses to stream a request that only warms the cache
        body["stream"] = True
    if request.tools:
        body["tools"] = list(request.tools)
    if request.system.strip():  # marked, so that tools and system stay cached when the messages start afresh
        body["system"] = [{"type": "text", "text": request.system, **CACHE_MARK}]
    body["messages"] = marked_at_the_end(request.messages)
    try:
        return msgspec.json.encode(body)
    except UnicodeEncodeError:
        return msgspec.json.encode(well_formed(body))


def reasoning(request: Request) -> Json:
    """Decided by the model's name, not by asking the server: a setting that changed mid-run would lose the cache."""
    effort = {"output_config": {"effort": request.effort}} if request.effort else {}
    claude = CLAUDE_VERSION.search(request.model)
    if not claude:
        return effort
    if (int(claude[1]), int(claude[2] or 0)) < ADAPTIVE_SINCE:
        return {}
    return {"thinking": {"type": "adaptive"}, **effort}


def marked_at_the_end(messages: Sequence[Json]) -> list[Json]:
    if not messages or not messages[-1]["content"]:
        return list(messages)  # for the API to refuse, in its own words
    *earlier, last = messages
    *blocks, final = last["content"]
    return [*earlier, {**last, "content": [*blocks, final | CACHE_MARK]}]
