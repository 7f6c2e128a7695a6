from runs.management.planning import PauseCommand


class Command(PauseCommand):
    help = "Resume the queue, or one paused run."
    paused = False
