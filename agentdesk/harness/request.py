"""Asking the model: one recorded attempt at a time, so that a crash or a broken stream is still counted."""

import time
import uuid

from . import events as ev
from .agent import Agent
from .desk import Park
from .errors import Problem
from .model import Completion, ModelError, Request, backoff, price
from .usage import Usage

MAX_TOKENS = 32_000
LONGEST_SLEEP_S = 45  # a longer wait frees the worker


def reserve(agent: Agent) -> None:
    opened = agent.opened
    max_tokens = min(MAX_TOKENS, opened.max_output)
    most = cost(opened.model, Usage(cache_write=agent.talk.tokens, output=max_tokens))
    likely = cost(opened.model, Usage(cache_read=agent.talk.counted, cache_write=agent.talk.guessed))
    agent.add(ev.Requested(opened.role, opened.model, max_tokens, most, likely))


def send(agent: Agent) -> None:
    desk, opened, asked = agent.desk, agent.opened, agent.talk.last
    assert isinstance(asked, ev.Requested)
    request = Request(
        asked.role, asked.model, opened.system, opened.tools, agent.talk.messages, asked.max_tokens, desk.options.effort
    )
    desk.log.save()
    try:
        completion = desk.model.complete(request, desk.journal.stream)
    except ModelError as error:
        fail(agent, asked, error)
    else:
        agent.add(replied(agent, asked, completion))


def replied(agent: Agent, asked: ev.Requested, completion: Completion) -> ev.Replied:
    usage, seen = completion.usage, set[str]()
    for block in completion.content:
        if block["type"] == "tool_use":
            if block["id"] in agent.talk.call_ids or block["id"] in seen:  # some local servers count from 0 each turn
                block["id"] = f"toolu_{uuid.uuid4().hex}"
            seen.add(block["id"])
    usd = cost(asked.model, usage)
    saved = cost(asked.model, Usage(input=usage.prompt, output=usage.output)) - usd
    stop = completion.stop_reason
    return ev.Replied(asked.role, asked.model, completion.content, stop, usage, usd, saved, completion.detail)


def fail(agent: Agent, asked: ev.Requested, error: ModelError) -> None:
    passing = error.kind in ("transient", "overloaded")
    wait = backoff(error, agent.talk.failed_requests + 1) if passing else 0
    agent.save(ev.RequestFailed(error.kind, error.message, error.usage, cost(asked.model, error.usage), round(wait, 1)))
    if wait > LONGEST_SLEEP_S:
        raise Park(ev.Parked("paused", f"The model is not answering: {error.message}", time.time() + wait))
    if passing or error.kind == "interrupted":
        agent.desk.sleep(wait)
    elif error.kind != "thinking" or agent.talk.failed_requests > 1:
        raise Problem(error.message)


def cost(model: str, usage: Usage) -> float:
    rates = price(model, usage.prompt)
    return rates.usd(usage) if rates else 0
