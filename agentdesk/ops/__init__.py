"""Starts and supervises agentdesk's processes, and diagnoses the installation."""
