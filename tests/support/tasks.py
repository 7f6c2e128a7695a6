"""Background tasks, done in the test's own process."""

from runs import claims, tasks


def claim_next(*kinds):
    """Claims the first due task of these kinds, or of any kind. Returns a function that performs it, or None."""
    for kind, pk in tasks.due():
        task = tasks.TASKS[kind]
        if kind in (kinds or tasks.TASKS) and (claim := claims.take(task.pending(), pk)):
            return lambda: task.perform(claim)
    return None


def work_off(*kinds):
    while perform := claim_next(*kinds):
        perform()
