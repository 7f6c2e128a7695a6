import pytest

from agentdesk.harness.events.usage import Usage
from agentdesk.harness.model import Price, price


def test_each_kind_of_token_has_its_own_rate():
    usage = Usage(input=1_000_000, output=100_000, cache_read=10_000, cache_write=1000)
    assert price("claude-opus-5-6") == Price(input=4, output=20, cache_read=0.2, cache_write=5)
    assert price("claude-opus-5-6").usd(usage) == pytest.approx(4 + 2 + 0.002 + 0.005)


def test_a_long_prompt_moves_the_whole_request_to_the_higher_tier():
    assert price("claude-haiku-5-5", 100_000) == Price(0.1, 0.5, 0.01, 0.125)
    assert price("claude-haiku-5-5", 100_001) == Price(0.5, 2.5, 0.05, 0.625)


def test_an_unknown_model_has_no_price():
    assert price("my-local-model") is None
