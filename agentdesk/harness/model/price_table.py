"""Reads one model's prices out of genai-prices."""

from decimal import Decimal

from genai_prices import Usage, calc_price
from genai_prices.types import TieredPrices


def look_up(model: str) -> list[tuple[int, list[float]]]:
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


def rate_above(tokens: int, rate: Decimal | TieredPrices) -> float:
    if isinstance(rate, TieredPrices):
        return float(next((tier.price for tier in reversed(rate.tiers) if tier.start <= tokens), rate.base))
    return float(rate)
