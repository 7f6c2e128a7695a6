"""The agent. It knows nothing of Django, RQ or Redis, and is given a model and an event store."""
