"""The agent. It knows nothing of Django, RQ or Redis, and reaches out through a model and a journal."""
