"""What an agent's next request may use of the run's limits, and what the agent is told as they run out."""

import math
from dataclasses import dataclass

from agentdesk.harness import events as ev

from . import Agent
from .costs import HIGHEST_PRICE, known_rates
from .run_budget import HANDOFF_TOKENS
from .subagents import AT_ONCE

WINDOW_SHARE = 0.75  # of what is free: vLLM refuses a request whose prompt and output might not fit
# The least output tokens that a request is given
LEAST_BESIDE_OTHERS = 8000
LEAST_FOR_WORK = 512
LEAST_FOR_SUMMARY = 200
LAST_TURN = "last_turn"

Room = tuple[float, float]  # the output tokens that a limit allows in a turn of work, and in a last turn


@dataclass(frozen=True)
class Allowance:
    max_tokens: int  # 0 if no request can be paid for
    short: tuple[ev.Limit, ...]  # the limits that leave room only for a closing summary
    tight: bool  # it is worth waiting for other requests to give back what is reserved for them


def allowance(agent: Agent) -> Allowance:
    room = room_by_limit(agent)
    short = tuple(limit for limit, (work, _) in room.items() if work < LEAST_FOR_WORK)
    affordable = min(last if short else work for work, last in room.values())
    wanted = wanted_output(agent, affordable)
    most = int(min(wanted, affordable))
    return Allowance(most if most >= LEAST_FOR_SUMMARY else 0, short, bool(short) or most < wanted / 2)


def room_by_limit(agent: Agent) -> dict[ev.Limit, Room]:
    budget, usage, conversation, is_main = agent.budget, agent.state.usage, agent.conversation, agent.id == ev.MAIN
    room = {budget.money_limit: by_dollars(agent)}
    if agent.role.max_turns:
        room["agent_turns"] = by_count(agent.role.max_turns - conversation.turns)
    if agent.role.name != "reviewer":  # a review does not count against the run's turns or time
        others = len(usage.in_flight) + (not is_main)  # the run's last turn is the main agent's
        room["turns"] = by_count(usage.limits.turns - usage.totals.turns - others)
        room[budget.time_limit] = by_count(2 if budget.working_seconds > 0 else is_main and budget.seconds_left > 0)
    if usage.limits.tokens:
        conversations = agent.state.agents.conversations
        reserved = sum(conversations[id].tokens + request.max_tokens for id, request in usage.in_flight.items())
        used = usage.totals.prompt_tokens + usage.totals.output_tokens
        left = usage.limits.tokens - used - reserved - conversation.tokens
        room["tokens"] = (left - conversation.tokens - HANDOFF_TOKENS, left)
    return room


def wanted_output(agent: Agent, affordable: float) -> float:
    """An agent that may work beside others takes only its share of the budget, until that cuts a reply off."""
    state, conversation, opened = agent.state, agent.conversation, agent.opened
    free = max(WINDOW_SHARE * (opened.window - conversation.tokens), LEAST_FOR_WORK)
    most = min(agent.options.max_output_tokens, opened.max_output, free)
    if conversation.cut_offs or agent.id == ev.MAIN or not state.agents.assigned[agent.id].parent:
        return most
    everyones = affordable + sum(request.max_tokens for request in state.usage.in_flight.values())
    return min(most, max(everyones / AT_ONCE, LEAST_BESIDE_OTHERS))


def by_count(turns: int) -> Room:
    return math.inf if turns > 1 else 0, math.inf if turns > 0 else 0


def by_dollars(agent: Agent) -> Room:
    """The limit holds even if the cache has lost the whole prompt. A last turn is assured if it has not."""
    budget, left = agent.budget, agent.budget.usd_left
    rates = known_rates(agent.options, agent.model, agent.conversation.tokens) or HIGHEST_PRICE
    review = 0 if agent.role.name == "reviewer" else budget.review_usd
    if agent.id != ev.MAIN and review:
        left, review = left - review - budget.handoff_usd(ev.MAIN), 0
    elif not agent.state.usage.totals.turns:  # nothing needs a review yet, and a small budget must buy a first turn
        review = 0
    cold, warm = budget.prompt_costs(agent.id, agent.model)
    work, last = left - max(cold, warm + budget.handoff_usd(agent.id) + review), left - cold
    if not rates.output:
        return math.inf, math.inf if last >= 0 else 0
    return work / rates.output * 1e6, last / rates.output * 1e6


def describe(agent: Agent, limit: ev.Limit) -> str:
    limits = agent.state.usage.limits
    return {
        "usd": f"${limits.usd:,.2f}",
        "turns": f"{limits.turns:,} turns",
        "minutes": f"{limits.seconds / 60:,.4g} minutes",
        "tokens": f"{limits.tokens or 0:,} tokens",
        "agent_turns": f"{agent.role.max_turns} turns",
        "nightly_cap": "spending under the night's cap",
        "deadline": "time before it had to finish",
    }[limit]


def warn(agent: Agent, short: tuple[ev.Limit, ...]) -> None:
    if short:
        how = (
            "Call `finish` now: `done` if the task is done, otherwise `blocked`, with what is done, what is left and "
            "how to go on."
            if agent.role.has_finish
            else "Call `report` now, with what you have found so far."
            if "report" in agent.role.tools
            else "Give your answer now, and say what you did not get to."
        )
        agent.tell(
            f"The budget of {describe(agent, short[0])} is at its end, and this is your last turn. {how}", LAST_TURN
        )
    elif agent.id == ev.MAIN and (near := agent.budget.nearly_spent()):
        text = f"Most of the budget of {describe(agent, near[0])} is used. Start nothing new; finish what you have."
        agent.tell(text, "budget")


def had_last_turn(agent: Agent) -> bool:
    return agent.conversation.topics.get(LAST_TURN, math.inf) < agent.conversation.turns


def out_of_budget(agent: Agent) -> ev.Stopped:
    limit = next(iter(allowance(agent).short or agent.budget.nearly_spent()), agent.budget.money_limit)
    if limit in ("turns", "agent_turns"):
        reason = f"It reached its limit of {describe(agent, limit)}."
    else:  # a run stops short of these, since it must be able to pay for the worst case
        reason = f"What was left of its {describe(agent, limit)} was too little for another turn of work."
    return ev.Stopped("out_of_budget", reason, agent.conversation.last_words, limit=limit)
