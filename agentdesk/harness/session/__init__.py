"""One worker's hold on a run: its configuration, its open resources, setup and checkpoints."""
