"""Detects loops and other early signs of trouble in an agent's events."""

from .monitor import Monitor
from .signal import Signal

__all__ = ["Monitor", "Signal"]
