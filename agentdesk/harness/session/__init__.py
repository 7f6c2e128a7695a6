"""What a worker needs while it works on a run: the configuration, open resources, setup and checkpoints."""
