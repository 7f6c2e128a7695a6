from runs.management.planning import PauseCommand


class Command(PauseCommand):
    help = "Let the queue, or one paused run, go on."
    paused = False
