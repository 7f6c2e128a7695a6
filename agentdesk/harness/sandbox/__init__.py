"""The sandbox, the executor that runs commands inside it, and the proxy that is its only route to the network."""

from .config import Limits, Mount, SandboxConfig
from .doctor import probe
from .network import Network
from .process import kill_sandbox
from .sandbox import Attached, Outcome, Sandbox
from .setup import run_setup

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
    "run_setup",
]
