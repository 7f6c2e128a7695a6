"""Estimates token counts before the server has reported them."""

import math

# Current models have about 2.5. The guess errs towards more tokens, since the dollar cap rests on it.
BYTES_PER_TOKEN = 2.25


def tokens_in(size: int) -> int:
    """Estimates the tokens in a text of `size` bytes."""
    return math.ceil(size / BYTES_PER_TOKEN)
