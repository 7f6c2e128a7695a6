"""Maintenance of one host and its data folder: backups, pruning, migrations and capacity."""

from .capacity import shortage
from .usage import load

__all__ = ["load", "shortage"]
