"""What the user says about a run's branch."""
