"""The secrets that a project passes to its runs, and how they are masked."""
