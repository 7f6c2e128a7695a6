"""What the steward does for the queue. Every host has a steward, so all of it is safe to do twice at once."""

from collections.abc import Callable
from functools import cache
from typing import Any

from django.db import DatabaseError, connection
from django.db.models.functions import Now

from . import review
from .actions import schedules
from .execution import drafting, preflight
from .models import Draft, Preflight
from .models.notify import Notice
from .models.review import Decision
from .notify import sender
from .queue import dispatch, lease

Errand = Callable[[], None]
EVERY_SECOND: tuple[Callable[[], None], ...] = (schedules.fire, dispatch.dispatch, sender.keep_hours)


@cache  # building it takes far longer than running it, and the steward asks every second
def waiting_sql() -> tuple[str, tuple[Any, ...]]:
    runs, *others = (
        rows.order_by().values("pk")
        for rows in (
            lease.awake(Now()),
            Preflight.objects.exclude(stage=Preflight.Stage.DONE),
            Decision.objects.filter(stage=Decision.Stage.PENDING),
            Draft.objects.filter(stage=Draft.Stage.ASKED, created__gt=Now() - drafting.PATIENCE),
            Notice.objects.filter(state=Notice.State.PENDING),
        )
    )
    return runs.union(*others, all=True)[:1].query.sql_with_params()


def are_waiting() -> bool:
    """Whether a run is running or due, or an errand is unfinished."""
    try:
        with connection.cursor() as cursor:
            cursor.execute(*waiting_sql())
            return cursor.fetchone() is not None
    except DatabaseError:
        return True  # the chores will meet it too, and report it


def next_errand() -> Errand | None:
    """Claims one slow job, for the caller to run in a process of its own."""
    return next_request() or preflight.claim()


def next_request() -> Errand | None:
    """One that the user has just asked for, and is waiting on."""
    return review.claim_errand() or drafting.claim_errand()


def next_notice() -> Errand | None:
    """The same, for a lane of its own, since a preflight may take an hour."""
    return sender.claim()
