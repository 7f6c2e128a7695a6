"""What is said about a run. `fold` reads its log, `sections` words the result, and each format only lays that out."""

from .fold import Report, report, reports

__all__ = ["Report", "report", "reports"]
