"""What a run leaves when it ends: a branch, and findings about work that is not on it."""
