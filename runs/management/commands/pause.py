from runs.management.planning import PauseCommand


class Command(PauseCommand):
    help = "Hold the queue, or one queued run."
    paused = True
