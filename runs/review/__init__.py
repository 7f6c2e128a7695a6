"""Judging a run's work: comments on its lines, and the decision to accept it, open a pull request or discard it."""
