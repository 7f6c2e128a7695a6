"""Guesses a count of tokens until the server gives one."""

import math

# Current models have about 2.5. The guess errs towards more tokens, since the dollar cap rests on it.
BYTES_PER_TOKEN = 2.25


def tokens_in(size: int) -> int:
    """In text of this many bytes."""
    return math.ceil(size / BYTES_PER_TOKEN)
