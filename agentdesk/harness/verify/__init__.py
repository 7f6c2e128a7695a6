"""From the baseline to the verdict: what code can show about the work."""
