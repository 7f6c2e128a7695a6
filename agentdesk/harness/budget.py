"""The run's limits: what the next request may use, and what is kept back for the end."""

import math
import time
from dataclasses import dataclass

from . import events as ev
from .agent import Agent
from .assigning import AT_ONCE
from .costs import DEAREST, cost, known_rates
from .desk import Desk
from .usage import Usage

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
    state, talk, role = agent.desk.state, agent.talk, agent.role
    tally, limits, mine = state.tally, state.limits, agent.id == ev.MAIN
    room = {"usd": by_dollars(agent)}
    if role.max_turns:
        room["own"] = by_count(role.max_turns - talk.turns)
    if role.name != "reviewer":  # its turns and time are the harness's
        others = len(state.in_flight) + (not mine)  # the run's last turn is the main agent's
        room["turns"] = by_count(limits.turns - tally.turns - others)
        room["seconds"] = by_count(2 if working_seconds(agent.desk) > 0 else mine and seconds_left(agent.desk) > 0)
    if limits.tokens:
        promised = sum(state.talks[id].tokens + asked.max_tokens for id, asked in state.in_flight.items())
        left = limits.tokens - tally.prompt_tokens - tally.output_tokens - promised - talk.tokens
        room["tokens"] = (left - talk.tokens - HANDOFF_TOKENS, left)
    short = tuple(name for name, (work, _) in room.items() if work < LEAST_FOR_WORK)
    affordable = min(both[bool(short)] for both in room.values())
    wanted = wanted_output(agent, affordable)
    most = int(min(wanted, affordable))
    return Allowance(most if most >= LEAST_FOR_WORDS else 0, short, bool(short) or most < wanted / 2)


def wanted_output(agent: Agent, affordable: float) -> float:
    """An agent that may work beside others takes only its share of the budget, until that cuts a reply off."""
    state, talk, opened = agent.desk.state, agent.talk, agent.opened
    free = max(WINDOW_SHARE * (opened.window - talk.tokens), LEAST_FOR_WORK)
    most = min(agent.desk.options.max_output_tokens, opened.max_output, free)
    if talk.cut_offs or agent.id == ev.MAIN or not state.assigned[agent.id].parent:
        return most
    everyones = affordable + sum(asked.max_tokens for asked in state.in_flight.values())
    return min(most, max(everyones / AT_ONCE, LEAST_BESIDE_OTHERS))


def by_count(turns: int) -> tuple[float, float]:
    return math.inf if turns > 1 else 0, math.inf if turns > 0 else 0


def by_dollars(agent: Agent) -> tuple[float, float]:
    """The cap holds even if the cache has lost the whole prompt. The handoff is safe if it has not."""
    desk, state = agent.desk, agent.desk.state
    rates = known_rates(desk.options, agent.model, agent.talk.tokens) or DEAREST
    left = cap(desk) - state.tally.usd - sum(asked.reserved for asked in state.in_flight.values())
    review = 0 if agent.role.name == "reviewer" else for_review(desk)
    if agent.id != ev.MAIN and review:
        left, review = left - review - handoff(desk, ev.MAIN), 0
    elif not state.tally.turns:  # there is nothing to review yet, and a small budget must buy a first turn of work
        review = 0
    worst, likely = prompt_costs(desk, agent.id, agent.model)
    work, words = left - max(worst, likely + handoff(desk, agent.id) + review), left - worst
    if not rates.output:
        return math.inf, math.inf if words >= 0 else 0
    return work / rates.output * 1e6, words / rates.output * 1e6


def cap(desk: Desk) -> float:
    ceiling = desk.order.ceiling
    return min(desk.state.limits.usd, math.inf if ceiling is None else ceiling)


def prompt_costs(desk: Desk, agent: str, model: str) -> tuple[float, float]:
    """Of the agent's next prompt: at worst, and with a warm cache."""
    talk = desk.state.talks[agent]
    usages = Usage(cache_write=talk.tokens), Usage(cache_read=talk.counted, cache_write=talk.guessed)
    worst, likely = (cost(desk.options, model, usage) for usage in usages)
    return worst, likely


def handoff(desk: Desk, agent: str) -> float:
    opened = desk.state.talks[agent].opened
    if not opened:
        return 0
    words = cost(desk.options, opened.model, Usage(output=HANDOFF_TOKENS))
    return prompt_costs(desk, agent, opened.model)[0] + min(words, HANDOFF_SHARE * desk.options.max_usd)


def for_review(desk: Desk) -> float:
    return min(REVIEW_USD, REVIEW_SHARE * desk.options.max_usd)


def seconds_left(desk: Desk) -> float:
    return min(desk.state.limits.seconds - desk.log.clock, (desk.order.deadline or math.inf) - time.time())


def working_seconds(desk: Desk) -> float:
    """What is left before the time that is kept for a handoff and the verdict."""
    state, whole = desk.state, desk.options.max_minutes * 60
    once = state.setup_seconds + sum(check.seconds for check in (state.baseline.checks if state.baseline else ()))
    return seconds_left(desk) - min(
        VERIFYING_RUNS * once + min(HANDOFF_S, HANDOFF_SHARE * whole), VERIFYING_SHARE * whole
    )


def patience(desk: Desk, seconds: float) -> float:
    """A command's timeout, within the run's."""
    return max(min(seconds, working_seconds(desk)), min(seconds, 1))


def is_imposed(desk: Desk, limit: str) -> bool:
    """The night's cap or the time to finish by comes before the run's own limit."""
    limits = desk.state.limits
    sooner = seconds_left(desk) + 1 < limits.seconds - desk.log.clock
    return {"usd": cap(desk) < limits.usd, "seconds": sooner}.get(limit, False)


def describe(agent: Agent, limit: str) -> str:
    desk, limits = agent.desk, agent.desk.state.limits
    if is_imposed(desk, limit):
        return "the night's dollars" if limit == "usd" else "time before it had to finish"
    return {
        "usd": f"${limits.usd:,.2f}",
        "turns": f"{limits.turns:,} turns",
        "own": f"{agent.role.max_turns} turns",
        "seconds": f"{limits.seconds / 60:,.4g} minutes",
        "tokens": f"{limits.tokens or 0:,} tokens",
    }[limit]


def used(desk: Desk) -> dict[str, float]:
    tally = desk.state.tally
    tokens = tally.prompt_tokens + tally.output_tokens
    return {"usd": tally.usd, "turns": tally.turns, "seconds": desk.log.clock, "tokens": tokens}


def first_limits(desk: Desk) -> dict[str, float | None]:
    options = desk.options
    seconds = options.max_minutes * 60
    return {"usd": options.max_usd, "turns": options.max_turns, "seconds": seconds, "tokens": options.max_tokens}


def nearly_spent(desk: Desk) -> list[str]:
    """What is kept back counts as spent."""
    limits, spent = desk.state.limits, used(desk)
    spent["usd"] += handoff(desk, ev.MAIN) + for_review(desk) + limits.usd - cap(desk)
    spent["seconds"] = limits.seconds - working_seconds(desk)
    imposed = {"usd": cap(desk), "seconds": desk.log.clock + seconds_left(desk)}
    sizes = first_limits(desk) | {name: size for name, size in imposed.items() if is_imposed(desk, name)}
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
    elif agent.id == ev.MAIN and (near := nearly_spent(agent.desk)):
        text = f"Most of the budget of {describe(agent, near[0])} is used. Start nothing new; finish what you have."
        agent.tell(text, "budget")


def had_last_turn(agent: Agent) -> bool:
    return agent.talk.topics.get(LAST_TURN, math.inf) < agent.talk.turns


def out_of_budget(agent: Agent) -> ev.Stopped:
    limit = next(iter(allowance(agent).short or nearly_spent(agent.desk)), "usd")
    return ev.Stopped("out_of_budget", f"It reached its limit of {describe(agent, limit)}.", agent.talk.last_words)
