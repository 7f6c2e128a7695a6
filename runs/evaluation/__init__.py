"""Tasks in SWE-bench's format, run under several settings and scored by their held-out tests."""
