"""A run's report. `fold` reads the log, `sections` puts the result into words, and each format lays that out."""

from .fold import Report, report, reports

__all__ = ["Report", "report", "reports"]
