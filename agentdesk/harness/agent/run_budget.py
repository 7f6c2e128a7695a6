"""How much of the run's money and time is left, and how much of that is kept back for the end."""

import math
import time

from agentdesk.harness import events as ev
from agentdesk.harness.events.usage import Usage
from agentdesk.harness.session.config import RunConfig
from agentdesk.harness.state.log import Log

from .costs import cost

HANDOFF_TOKENS = 1500  # of output, for an agent's closing summary
# What is kept back is never more than a share of the limit, so that a small limit is still usable.
HANDOFF_SHARE = 0.1
REVIEW_USD, REVIEW_SHARE = 0.75, 0.15
HANDOFF_S, VERIFYING_SHARE = 60, 0.5
VERIFYING_RUNS = 3  # of setup and the checks: on a fresh checkout, with the original tests, and on the base
WARN_SHARE = 0.2  # the agent is warned when only this share of a limit is left


class RunBudget:
    def __init__(self, config: RunConfig, log: Log) -> None:
        self.config, self.options, self.log, self.usage = config, config.spec.options, log, log.state.usage

    @property
    def cap(self) -> float:
        """The run's dollar limit, or its share of the nightly cap if that is less."""
        return min(self.usage.limits.usd, math.inf if self.config.ceiling is None else self.config.ceiling)

    @property
    def usd_left(self) -> float:
        return self.cap - self.usage.committed_usd

    @property
    def review_usd(self) -> float:
        return min(REVIEW_USD, REVIEW_SHARE * self.options.max_usd)

    def handoff_usd(self, agent: str) -> float:
        """The most that this agent's last turn can cost."""
        if not (opened := self.log.state.agents.conversations[agent].opened):
            return 0
        summary = cost(self.options, opened.model, Usage(output=HANDOFF_TOKENS))
        return self.prompt_costs(agent, opened.model)[0] + min(summary, HANDOFF_SHARE * self.options.max_usd)

    def prompt_costs(self, agent: str, model: str) -> tuple[float, float]:
        """The cost of the agent's next prompt with a cold cache, and with a warm one."""
        conversation = self.log.state.agents.conversations[agent]
        cold = Usage(cache_write=conversation.tokens)
        warm = Usage(cache_read=conversation.counted, cache_write=conversation.guessed)
        return cost(self.options, model, cold), cost(self.options, model, warm)

    @property
    def seconds_left(self) -> float:
        return min(self.usage.limits.seconds - self.log.clock, (self.config.deadline or math.inf) - time.time())

    @property
    def working_seconds(self) -> float:
        """The time that is left, less what is kept for the agent's last turn and for verification."""
        state, whole = self.log.state, self.options.max_minutes * 60
        checks = state.verification.baseline.checks if state.verification.baseline else ()
        once = state.workspace.setup_seconds + sum(check.seconds for check in checks)
        kept = VERIFYING_RUNS * once + min(HANDOFF_S, HANDOFF_SHARE * whole)
        return self.seconds_left - min(kept, VERIFYING_SHARE * whole)

    def timeout(self, seconds: float) -> float:
        """Shortens a command's timeout to the time that the run has left to work."""
        return max(min(seconds, self.working_seconds), min(seconds, 1))

    @property
    def money_limit(self) -> ev.Limit:
        """Which of the two limits on money the run will reach first."""
        return "nightly_cap" if self.cap < self.usage.limits.usd else "usd"

    @property
    def time_limit(self) -> ev.Limit:
        """Which of the two limits on time the run will reach first."""
        return "deadline" if self.seconds_left + 1 < self.usage.limits.seconds - self.log.clock else "minutes"

    def nearly_spent(self) -> list[ev.Limit]:
        """The limits of which little is left. What is kept back counts as spent."""
        options, limits, totals = self.options, self.usage.limits, self.usage.totals
        usd = options.max_usd if self.money_limit == "usd" else self.cap
        seconds = options.max_minutes * 60 if self.time_limit == "minutes" else self.log.clock + self.seconds_left
        left_and_size: dict[ev.Limit, tuple[float, float | None]] = {
            self.money_limit: (self.cap - totals.usd - self.handoff_usd(ev.MAIN) - self.review_usd, usd),
            "turns": (limits.turns - totals.turns, options.max_turns),
            self.time_limit: (self.working_seconds, seconds),
            "tokens": ((limits.tokens or 0) - totals.prompt_tokens - totals.output_tokens, options.max_tokens),
        }
        return [limit for limit, (left, size) in left_and_size.items() if size and left <= WARN_SHARE * size]
