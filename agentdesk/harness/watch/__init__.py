"""Notices an agent that is lost, as a fold over its events."""

from .signal import Signal
from .watcher import Watch

__all__ = ["Signal", "Watch"]
