from runs.management.deciding import DecisionCommand
from runs.models.review import Decision


class Command(DecisionCommand):
    help = "Push a run's branch, and open a pull request with its report."
    kind = Decision.Kind.PULL_REQUEST
