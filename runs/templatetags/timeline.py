"""Filters for the rows of a run's timeline."""

from django import template

from agentdesk.harness import events as ev

register = template.Library()

STOPS = {"timeout": "timed out", "interrupt": "interrupted", "stop": ""}  # a job that the agent stops has not failed


@register.filter
def failure(result: ev.ToolResult) -> str:
    """Says in a word or two how a call failed, or nothing if it did not."""
    if result.error:
        return "sent back" if result.name == "finish" else "error"
    if result.stopped:
        return STOPS.get(result.stopped, "killed")
    return f"exit {result.exit_code}" if result.exit_code else ""
