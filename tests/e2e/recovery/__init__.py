"""Crashes of every kind, and the audit that a run must pass after them."""
