"""The morning digest: one notification that counts the outcomes of the night."""

from datetime import datetime

from django.db.models import Count

from runs.models import Preferences, Preflight, Run, Status
from runs.models.notify import Notice

from . import outbox


def post(since: datetime, morning: datetime) -> None:
    """Posts nothing if every count is zero."""
    held = Notice.objects.filter(state=Notice.State.HELD)
    ended = dict(Run.objects.filter(ended__gt=since).values_list("status").annotate(Count("pk")).order_by())
    counts = {
        "Waiting for your answer": Run.objects.filter(status=Status.WAITING).count(),
        **{status.label: ended.get(status, 0) for status in outbox.ENDINGS},
        "Still running": Run.objects.filter(status=Status.RUNNING).count(),
        "Not ready": sum(bool(one.problems) for one in Preflight.objects.only("checks")),
        "Alerts": held.filter(kind="alert").values("key").distinct().count(),
        "Assumptions": held.filter(kind="assumption").values("key").distinct().count(),
    }
    lines = [f"{name}: {count}" for name, count in counts.items() if count]
    if Preferences.load().refusal:
        lines.append("The provider's spend cap has paused the queue.")
    held.update(state=Notice.State.DIGESTED)
    if lines:
        outbox.post("digest", f"{morning:%Y-%m-%dT%H:%M}", "Your runs this morning", "\n".join(lines))
