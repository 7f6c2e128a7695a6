"""Looks up token prices in the table that genai-prices ships."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cache

from agentdesk.harness.events.usage import Usage

Tiers = list[tuple[int, list[float]]]  # ascending; each applies to prompts with more tokens than its number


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
    """Returns the price for a prompt of this size, cached tokens included, or None for an unknown model."""
    return next((Price(*rates) for above, rates in reversed(_tiers(model)) if prompt_tokens > above), None)


@cache
def _tiers(model: str) -> Tiers:
    # Loading the table is slow, and most commands never need a price.
    from genai_prices import Usage, calc_price
    from genai_prices.types import TieredPrices

    def rate_above(tokens: int, rate: Decimal | TieredPrices) -> float:
        if isinstance(rate, TieredPrices):
            return float(next((tier.price for tier in reversed(rate.tiers) if tier.start <= tokens), rate.base))
        return float(rate)

    try:
        listed = calc_price(Usage(), model, provider_id="anthropic").model_price
    except LookupError:
        return []
    rates = [listed.input_mtok, listed.output_mtok, listed.cache_read_mtok, listed.cache_write_mtok]
    known = [rate for rate in rates if rate is not None]
    if len(known) < len(rates):
        return []
    starts = {tier.start for rate in known if isinstance(rate, TieredPrices) for tier in rate.tiers}
    return [(start, [rate_above(start, rate) for rate in known]) for start in sorted({-1, *starts})]
