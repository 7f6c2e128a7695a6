"""Where the dashboard is, and who may use it."""
