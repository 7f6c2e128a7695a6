"""How a process claims a background task, so that only one works on it and a crash loses nothing.

A task is a row with two columns. `free_at` is the time before which no one may claim it, and the holder keeps moving
that forward. `tries` rises with each claim, so a holder whose claim has expired can no longer write to the row.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Generic, TypeVar

from django.db import DatabaseError, connection
from django.db.models import Model, QuerySet
from django.utils import timezone

from agentdesk.harness.threads import in_background

TERM = timedelta(seconds=20)
RENEW_EVERY_S = 2

M = TypeVar("M", bound=Model)


@dataclass
class Claim(Generic[M]):
    item: M  # the row as it was when it was claimed
    row: QuerySet[M]  # for writing; it is empty once the row is deleted or claimed again
    on_loss: Callable[[], None] = lambda: None

    def renew(self) -> bool:
        return bool(self.row.update(free_at=timezone.now() + TERM))

    @contextmanager
    def renewed(self) -> Iterator[None]:
        """Keeps the claim from expiring during slow work, and calls `on_loss` if it is lost anyway."""

        def keep_renewing(done: threading.Event) -> None:
            while not done.wait(RENEW_EVERY_S):
                try:
                    if not self.renew():
                        self.on_loss()
                except DatabaseError:
                    connection.close()  # the next try reconnects
            connection.close()

        with in_background(keep_renewing):
            yield


def unclaimed(rows: QuerySet[M]) -> QuerySet[M]:
    return rows.filter(free_at__lte=timezone.now())


def take(rows: QuerySet[M], pk: int) -> Claim[M] | None:
    """Claims one of these rows. Returns None if it is no longer among them, or another process has it."""
    item: Any = unclaimed(rows).filter(pk=pk).first()
    if item is None:
        return None
    row = rows.model._default_manager.filter(pk=pk)
    if not row.filter(tries=item.tries, free_at=item.free_at).update(
        tries=item.tries + 1, free_at=timezone.now() + TERM
    ):
        return None
    item.tries += 1
    return Claim(item, row.filter(tries=item.tries))
