"""Where notifications go, and those that are on their way."""
