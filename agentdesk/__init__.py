"""A local dashboard and job queue for overnight coding-agent runs."""
