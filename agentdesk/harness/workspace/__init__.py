"""All use of git: the user's repo (the source), our bare copy of it (the store), and each run's private clone."""

from agentdesk.harness.workspace.clone import Clone
from agentdesk.harness.workspace.git import readable, without_credentials
from agentdesk.harness.workspace.propose import Check, Proposal, Toolchain, propose
from agentdesk.harness.workspace.source import is_url, locate
from agentdesk.harness.workspace.store import Base, Change, Store

__all__ = [
    "Base",
    "Change",
    "Check",
    "Clone",
    "Proposal",
    "Store",
    "Toolchain",
    "is_url",
    "locate",
    "propose",
    "readable",
    "without_credentials",
]
