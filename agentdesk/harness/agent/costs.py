"""What a run pays for a request."""

from agentdesk.harness.events.usage import Usage
from agentdesk.harness.model import Price, price
from agentdesk.harness.spec.options import Options

HIGHEST_PRICE = Price(input=10, output=50, cache_read=1, cache_write=12.5)  # of Anthropic's models


def known_rates(options: Options, model: str, prompt_tokens: int = 0) -> Price | None:
    listed = price(model, prompt_tokens)
    if options.price and (model == options.model or not listed):
        given, out = options.price[0], options.price[-1]
        return Price(input=given, output=out, cache_read=given / 10, cache_write=given * 1.25)
    return listed


def cost(options: Options, model: str, usage: Usage) -> float:
    """A model with no known price is counted at the highest price, so that the cap still holds."""
    return (known_rates(options, model, usage.prompt) or HIGHEST_PRICE).usd(usage)
