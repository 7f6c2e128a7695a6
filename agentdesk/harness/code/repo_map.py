"""Ranked symbols and signatures, for the first prompt."""

from agentdesk.harness.desk import Desk


def repo_map(desk: Desk, tokens: int) -> str:
    return ""
