"""Runs the harness against the database."""
