"""Looking after one host and its data folder."""

from .capacity import shortage
from .usage import load

__all__ = ["load", "shortage"]
