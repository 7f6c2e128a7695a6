"""Hands due runs to RQ. The database is the queue, so emptying Redis loses nothing."""

from . import bus, lease

QUEUE = "runs"


def dispatch() -> None:
    """Offers the next due run to the workers. Idle workers call it too, so a failure here only delays."""
    if not bus.may_be_up():
        return
    import django_rq
    from redis import RedisError

    run = lease.due().order_by("pk").values_list("pk", flat=True).first()
    try:
        queue = django_rq.get_queue(QUEUE, connection=bus.connection())
        if run and not queue.count:
            queue.enqueue("runs.jobs.work", run, result_ttl=0, failure_ttl=3600)
    except RedisError:
        pass
