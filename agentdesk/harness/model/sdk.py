"""The SDK, imported as cheaply as it can be. It is nearly 4,000 modules, and half of a run's memory."""

import gc
import sys

# It would load aiohttp, which Web Push installs, for an async client that nothing here uses.
hides = sys.modules.setdefault("aiohttp", None) is None  # type: ignore[arg-type]
gc.disable()  # all that the import makes is kept, so collecting only walks it again and again
try:
    import anthropic
finally:
    gc.enable()
    if hides:
        del sys.modules["aiohttp"]

__all__ = ["anthropic"]
