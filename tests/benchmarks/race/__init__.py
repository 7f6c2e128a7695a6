"""Plays the same scripted work through agentdesk and its peers. See docs/operations/performance.md."""
