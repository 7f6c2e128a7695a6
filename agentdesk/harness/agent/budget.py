"""The run's limits: what the next request may use, and what is kept back for the end."""

import math
import time
from dataclasses import dataclass

from agentdesk.harness import events as ev
from agentdesk.harness.events.usage import Usage
from agentdesk.harness.session.run_context import RunContext

from . import Agent
from .costs import DEAREST, cost, known_rates
from .subagents import AT_ONCE

# Output tokens
LEAST_BESIDE_OTHERS = 8000
WINDOW_SHARE = 0.75  # of what is free: vLLM refuses a request whose prompt and output might not fit
LEAST_FOR_WORK = 512
LEAST_FOR_WORDS = 200
HANDOFF_TOKENS = 1500
# What is kept back is never more than a share of the limit, so that a small limit is still usable.
HANDOFF_SHARE = 0.1
REVIEW_USD, REVIEW_SHARE = 0.75, 0.15
HANDOFF_S, VERIFYING_SHARE = 60, 0.5
VERIFYING_RUNS = 3  # of setup and the checks: the gate, the proof, and the original tests
WARN_SHARE = 0.2  # of a limit, left
LAST_TURN = "last_turn"


@dataclass(frozen=True)
class Allowance:
    max_tokens: int  # 0 if no request can be paid for
    short: tuple[str, ...]  # the limits that leave room for no more than closing words
    tight: bool  # it is worth waiting for other requests to give back what is reserved for them


def allowance(agent: Agent) -> Allowance:
    """For each limit, the output that it allows in a turn of work, and in a last turn."""
    state, conversation, role = agent.state, agent.conversation, agent.role
    totals, limits, mine = state.usage.totals, state.usage.limits, agent.id == ev.MAIN
    room = {"usd": by_dollars(agent)}
    if role.max_turns:
        room["own"] = by_count(role.max_turns - conversation.turns)
    if role.name != "reviewer":  # its turns and time are the harness's
        others = len(state.usage.in_flight) + (not mine)  # the run's last turn is the main agent's
        room["turns"] = by_count(limits.turns - totals.turns - others)
        room["seconds"] = by_count(2 if working_seconds(agent.ctx) > 0 else mine and seconds_left(agent.ctx) > 0)
    if limits.tokens:
        promised = sum(
            state.agents.conversations[id].tokens + asked.max_tokens for id, asked in state.usage.in_flight.items()
        )
        left = limits.tokens - totals.prompt_tokens - totals.output_tokens - promised - conversation.tokens
        room["tokens"] = (left - conversation.tokens - HANDOFF_TOKENS, left)
    short = tuple(name for name, (work, _) in room.items() if work < LEAST_FOR_WORK)
    affordable = min(both[bool(short)] for both in room.values())
    wanted = wanted_output(agent, affordable)
    most = int(min(wanted, affordable))
    return Allowance(most if most >= LEAST_FOR_WORDS else 0, short, bool(short) or most < wanted / 2)


def wanted_output(agent: Agent, affordable: float) -> float:
    """An agent that may work beside others takes only its share of the budget, until that cuts a reply off."""
    state, conversation, opened = agent.state, agent.conversation, agent.opened
    free = max(WINDOW_SHARE * (opened.window - conversation.tokens), LEAST_FOR_WORK)
    most = min(agent.options.max_output_tokens, opened.max_output, free)
    if conversation.cut_offs or agent.id == ev.MAIN or not state.agents.assigned[agent.id].parent:
        return most
    everyones = affordable + sum(asked.max_tokens for asked in state.usage.in_flight.values())
    return min(most, max(everyones / AT_ONCE, LEAST_BESIDE_OTHERS))


def by_count(turns: int) -> tuple[float, float]:
    return math.inf if turns > 1 else 0, math.inf if turns > 0 else 0


def by_dollars(agent: Agent) -> tuple[float, float]:
    """The cap holds even if the cache has lost the whole prompt. The handoff is safe if it has not."""
    ctx, state = agent.ctx, agent.state
    rates = known_rates(ctx.options, agent.model, agent.conversation.tokens) or DEAREST
    left = cap(ctx) - state.usage.totals.usd - sum(asked.reserved for asked in state.usage.in_flight.values())
    review = 0 if agent.role.name == "reviewer" else for_review(ctx)
    if agent.id != ev.MAIN and review:
        left, review = left - review - handoff(ctx, ev.MAIN), 0
    elif (
        not state.usage.totals.turns
    ):  # there is nothing to review yet, and a small budget must buy a first turn of work
        review = 0
    worst, likely = prompt_costs(ctx, agent.id, agent.model)
    work, words = left - max(worst, likely + handoff(ctx, agent.id) + review), left - worst
    if not rates.output:
        return math.inf, math.inf if words >= 0 else 0
    return work / rates.output * 1e6, words / rates.output * 1e6


def cap(ctx: RunContext) -> float:
    ceiling = ctx.config.ceiling
    return min(ctx.state.usage.limits.usd, math.inf if ceiling is None else ceiling)


def prompt_costs(ctx: RunContext, agent: str, model: str) -> tuple[float, float]:
    """Of the agent's next prompt: at worst, and with a warm cache."""
    conversation = ctx.state.agents.conversations[agent]
    usages = (
        Usage(cache_write=conversation.tokens),
        Usage(cache_read=conversation.counted, cache_write=conversation.guessed),
    )
    worst, likely = (cost(ctx.options, model, usage) for usage in usages)
    return worst, likely


def handoff(ctx: RunContext, agent: str) -> float:
    opened = ctx.state.agents.conversations[agent].opened
    if not opened:
        return 0
    words = cost(ctx.options, opened.model, Usage(output=HANDOFF_TOKENS))
    return prompt_costs(ctx, agent, opened.model)[0] + min(words, HANDOFF_SHARE * ctx.options.max_usd)


def for_review(ctx: RunContext) -> float:
    return min(REVIEW_USD, REVIEW_SHARE * ctx.options.max_usd)


def seconds_left(ctx: RunContext) -> float:
    return min(ctx.state.usage.limits.seconds - ctx.log.clock, (ctx.config.deadline or math.inf) - time.time())


def working_seconds(ctx: RunContext) -> float:
    """What is left before the time that is kept for a handoff and the verdict."""
    state, whole = ctx.state, ctx.options.max_minutes * 60
    once = state.workspace.setup_seconds + sum(
        check.seconds for check in (state.verification.baseline.checks if state.verification.baseline else ())
    )
    return seconds_left(ctx) - min(
        VERIFYING_RUNS * once + min(HANDOFF_S, HANDOFF_SHARE * whole), VERIFYING_SHARE * whole
    )


def patience(ctx: RunContext, seconds: float) -> float:
    """A command's timeout, within the run's."""
    return max(min(seconds, working_seconds(ctx)), min(seconds, 1))


def is_imposed(ctx: RunContext, limit: str) -> bool:
    """The night's cap or the time to finish by comes before the run's own limit."""
    limits = ctx.state.usage.limits
    sooner = seconds_left(ctx) + 1 < limits.seconds - ctx.log.clock
    return {"usd": cap(ctx) < limits.usd, "seconds": sooner}.get(limit, False)


def describe(agent: Agent, limit: str) -> str:
    ctx, limits = agent.ctx, agent.state.usage.limits
    if is_imposed(ctx, limit):
        return "the night's dollars" if limit == "usd" else "time before it had to finish"
    return {
        "usd": f"${limits.usd:,.2f}",
        "turns": f"{limits.turns:,} turns",
        "own": f"{agent.role.max_turns} turns",
        "seconds": f"{limits.seconds / 60:,.4g} minutes",
        "tokens": f"{limits.tokens or 0:,} tokens",
    }[limit]


def used(ctx: RunContext) -> dict[str, float]:
    totals = ctx.state.usage.totals
    tokens = totals.prompt_tokens + totals.output_tokens
    return {"usd": totals.usd, "turns": totals.turns, "seconds": ctx.log.clock, "tokens": tokens}


def first_limits(ctx: RunContext) -> dict[str, float | None]:
    options = ctx.options
    seconds = options.max_minutes * 60
    return {"usd": options.max_usd, "turns": options.max_turns, "seconds": seconds, "tokens": options.max_tokens}


def nearly_spent(ctx: RunContext) -> list[str]:
    """What is kept back counts as spent."""
    limits, spent = ctx.state.usage.limits, used(ctx)
    spent["usd"] += handoff(ctx, ev.MAIN) + for_review(ctx) + limits.usd - cap(ctx)
    spent["seconds"] = limits.seconds - working_seconds(ctx)
    imposed = {"usd": cap(ctx), "seconds": ctx.log.clock + seconds_left(ctx)}
    sizes = first_limits(ctx) | {name: size for name, size in imposed.items() if is_imposed(ctx, name)}
    return [name for name, size in sizes.items() if size and getattr(limits, name) - spent[name] <= WARN_SHARE * size]


def warn(agent: Agent, short: tuple[str, ...]) -> None:
    if short:
        how = (
            "Call `finish` now: `done` if the task is done, otherwise `blocked`, with what is done, what is left and "
            "how to go on."
            if agent.role.has_finish
            else "Give your answer now, and say what you did not get to."
        )
        agent.tell(
            f"The budget of {describe(agent, short[0])} is at its end, and this is your last turn. {how}", LAST_TURN
        )
    elif agent.id == ev.MAIN and (near := nearly_spent(agent.ctx)):
        text = f"Most of the budget of {describe(agent, near[0])} is used. Start nothing new; finish what you have."
        agent.tell(text, "budget")


def had_last_turn(agent: Agent) -> bool:
    return agent.conversation.topics.get(LAST_TURN, math.inf) < agent.conversation.turns


def out_of_budget(agent: Agent) -> ev.Stopped:
    limit = next(iter(allowance(agent).short or nearly_spent(agent.ctx)), "usd")
    return ev.Stopped(
        "out_of_budget", f"It reached its limit of {describe(agent, limit)}.", agent.conversation.last_words
    )
