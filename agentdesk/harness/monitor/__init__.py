"""Notices an agent that is lost, as a fold over its events."""

from .monitor import Monitor
from .signal import Signal

__all__ = ["Monitor", "Signal"]
