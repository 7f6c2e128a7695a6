from runs.management.planning import PauseCommand


class Command(PauseCommand):
    help = "Pause the queue, or one queued run."
    paused = True
