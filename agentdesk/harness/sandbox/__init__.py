"""The jail, the executor inside it, and the proxy that is its only way out."""

from .config import Limits, Mount, SandboxConfig
from .doctor import probe
from .network import Network
from .process import kill_sandbox
from .sandbox import Attached, Outcome, Sandbox

__all__ = [
    "Attached",
    "Limits",
    "Mount",
    "Network",
    "Outcome",
    "Sandbox",
    "SandboxConfig",
    "kill_sandbox",
    "probe",
]
