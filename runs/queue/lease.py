"""The lease gives one worker the right to write a run's log.

RQ only dispatches, since it is slow to notice a dead worker and can take a live one for dead.
"""

import os
import socket
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Case, Expression, F, Q, QuerySet, When
from django.utils import timezone

from runs.models import OPEN, Preferences, Preflight, Run, Status, transitions

from . import admission, hosts

TERM = timedelta(seconds=15)


@dataclass(frozen=True)
class Lease:
    run: int
    fence: int

    @property
    def row(self) -> QuerySet[Run]:
        """Selects the run, or nothing once a newer lease has replaced this one."""
        return Run.objects.filter(pk=self.run, fence=self.fence)

    def renew(self) -> bool:
        return bool(self.row.exclude(lease_until=None).update(lease_until=timezone.now() + TERM))


def unowned() -> QuerySet[Run]:
    return Run.objects.filter(Q(lease_until=None) | Q(lease_until__lt=timezone.now()), status__in=OPEN)


def awake(now: datetime | Expression) -> QuerySet[Run]:
    """Returns the open runs that wait for neither a time nor an answer."""
    return Run.objects.filter(Q(wake_at=None) | Q(wake_at__lte=now), status__in=OPEN).exclude(status=Status.WAITING)


def due() -> QuerySet[Run]:
    """Returns the runs that a worker should take now."""
    return unowned() & awake(timezone.now())


@transaction.atomic
def claim(run: int, among: QuerySet[Run], wait_reason: admission.Rule = admission.wait_reason) -> Lease | None:
    """Takes the lease of a run if it may start.

    Claims share one lock, so each sees the slots and money that others took.
    """
    queue = admission.QueueState(Preferences.lock(), timezone.now())
    if not among.select_for_update().filter(pk=run).values_list("pk"):
        return None
    found = admission.candidates(Run.objects.all()).get(pk=run)
    if hosts.bound_to(found) is not None or wait_reason(queue, found):
        return None
    Preflight.objects.filter(run=run).delete()
    taken = transitions.move(
        among.filter(pk=run),
        Status.RUNNING,
        fence=F("fence") + 1,
        crashes=F("crashes") + Case(When(status=Status.RUNNING, then=1), default=0),  # its last owner never let go
        owner=f"{socket.gethostname()}:{os.getpid()}",
        host=settings.HOST,
        moved_at=found.moved_at if found.host == settings.HOST else found.last_seq,
        lease_until=timezone.now() + TERM,
        reason="",
        wake_at=None,
        wait_reason="",
        paused=False,
        **admission.starting_values(queue, found),
    )
    return Lease(run, Run.objects.values_list("fence", flat=True).get(pk=run)) if taken else None
