"""Records the deaths of workers, so that a run that keeps killing its worker fails."""

import socket

from django.conf import settings
from django.utils import timezone

from runs.models import Run, Status

MAX_CRASHES = 5  # with no progress between them
MAX_ERROR = 500  # characters


def died(pid: int, how: str) -> None:
    """Expires the lease of a process on this host that is known to be dead, so that its run can resume at once."""
    held = Run.objects.filter(host=settings.HOST, owner=f"{socket.gethostname()}:{pid}", status=Status.RUNNING)
    held.update(lease_until=timezone.now(), crash=how[:MAX_ERROR])


def reason(run: Run) -> str:
    return f"Its worker died {run.crashes} times in a row. The last error: {run.crash or 'it was killed'}"
