"""Keeping agentdesk's processes running, and finding out why they would not."""
