"""What a model request consumed."""

from msgspec import Struct


class Usage(Struct, frozen=True, omit_defaults=True):
    input: int = 0  # tokens that were neither read from the cache nor written to it
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write
