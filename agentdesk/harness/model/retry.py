"""Exponential backoff between attempts."""

import random

from agentdesk.harness.model.protocol import ModelError

FIRST_WAIT_S = 0.5
LONGEST_WAIT_S = 180.0
JITTER = 0.25  # keeps runs that failed together from coming back together


def backoff(error: ModelError, attempt: int) -> float:
    """Returns the seconds to wait before retry number `attempt` (from 1), at least what the server asked for."""
    doublings = min(attempt - 1, 32)  # a float overflows after a thousand
    wait = min(FIRST_WAIT_S * 2.0**doublings, LONGEST_WAIT_S) * random.uniform(1 - JITTER, 1)
    return max(wait, error.retry_after or 0)
