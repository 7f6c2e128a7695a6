"""What a model's tokens cost, from the table that genai-prices ships."""

from dataclasses import dataclass
from functools import cache

from agentdesk.harness.events.usage import Usage

Tiers = list[tuple[int, list[float]]]  # rising; each holds for prompts of more tokens than its number


@dataclass(frozen=True)
class Price:
    """USD per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    def usd(self, usage: Usage) -> float:
        return (
            usage.input * self.input
            + usage.output * self.output
            + usage.cache_read * self.cache_read
            + usage.cache_write * self.cache_write
        ) / 1e6


def price(model: str, prompt_tokens: int = 0) -> Price | None:
    """The price of a request whose whole prompt, cached or not, has this size. None for an unknown model."""
    return next((Price(*rates) for above, rates in reversed(_tiers(model)) if prompt_tokens > above), None)


@cache
def _tiers(model: str) -> Tiers:
    from agentdesk.harness.model.price_table import look_up

    return look_up(model)
