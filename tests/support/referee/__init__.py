"""A strict, scripted stand-in for the Anthropic Messages API."""

from .script import Fault, Reply, Seen, call, calls, say
from .server import Referee

__all__ = ["Fault", "Referee", "Reply", "Seen", "call", "calls", "say"]
