"""Commands that measure speed and cost."""
