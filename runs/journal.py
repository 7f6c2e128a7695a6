"""The harness's journal, in the database."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from agentdesk.harness import events as ev
from agentdesk.harness import journal as harness

from . import allowlist, bus
from .lease import Lease
from .models import ENDED, Charge, Event, Letter, Preferences, Run, Status
from .notify import outbox
from .report import report

RELEASED = {"lease_until": None, "owner": ""}


class Journal:
    def __init__(self, run: Run, lease: Lease) -> None:
        self.run, self.lease, self.seq = run, lease, run.last_seq
        self.usd = run.usd
        self.was_answered = False

    def replay(self) -> Iterator[ev.Event]:
        for kind, data in self.run.events.values_list("kind", "data").iterator():
            yield ev.decode(kind, data)

    def append(self, events: Sequence[ev.Event], tally: harness.Tally) -> None:
        now = timezone.now()
        rows = [
            Event(run_id=self.run.pk, seq=seq, kind=event.kind, agent=event.agent, at=now, data=ev.encode(event))
            for seq, event in enumerate(events, self.seq + 1)
        ]
        changes = asdict(tally) | {name: value for event in events for name, value in columns(event).items()}
        with transaction.atomic():
            self.tell_queue(events)  # first, since a claim locks the queue and then the run
            if not self.lease.row.update(last_seq=self.seq + len(rows), **changes):
                raise harness.LeaseLost
            Event.objects.bulk_create(rows)
            outbox.record(self.run, events, self.seq + 1)
            if changes["usd"] != self.usd:
                Charge.objects.create(at=now, usd=changes["usd"] - self.usd)
            for event in events:
                if isinstance(event, ev.Baselined) and event.hosts:
                    allowlist.learn(self.run.project_id, event.hosts)
            if "lease_until" in changes and self.missed_a_letter(tally, changes["status"]):
                self.lease.row.update(status=Status.QUEUED, wake_at=None, ended=None)
        self.seq += len(rows)
        self.usd = changes["usd"]
        bus.publish(self.run.pk)

    def inbox(self, after: int) -> list[harness.Letter]:
        rows = Letter.objects.filter(run=self.run.pk, pk__gt=after).order_by("pk").values_list("pk", "kind", "fields")
        return [harness.Letter(pk, kind, **fields) for pk, kind, fields in rows]  # type: ignore[arg-type]

    def missed_a_letter(self, tally: harness.Tally, status: str) -> bool:
        """One that came after the run's last look at its inbox. It is too late to cancel what has ended."""
        if unread := self.inbox(tally.last_letter):
            settled = {call for call, question in report(self.run).questions.items() if not question.wakes(status)}
            unread = [letter for letter in unread if letter.usd or letter.commit or letter.question not in settled]
        return bool(unread) and not (status in ENDED and unread[-1].kind == "cancel")

    def stream(self, text: str) -> None:
        bus.publish(self.run.pk, text)

    def tell_queue(self, events: Sequence[ev.Event]) -> None:
        """The provider's spend cap pauses the queue, and the first reply that a worker gets resumes it."""
        for event in events:
            if isinstance(event, ev.Parked) and event.cause == "spend_cap":
                if Preferences.objects.filter(refusal="").update(refusal=event.reason):
                    outbox.queue_paused(self.run, self.seq)
                Preferences.objects.update(refusal=event.reason)
            elif isinstance(event, ev.Replied) and not self.was_answered:
                Preferences.objects.exclude(refusal="").update(refusal="")
                self.was_answered = True


def columns(event: ev.Event) -> dict[str, Any]:
    """What an event changes in its run's row."""
    match event:
        case ev.Based(commit):
            return {"base": commit}
        case ev.Replied() | ev.Baselined() | ev.Tried():
            return {"crashes": 0, "crash": ""}
        case ev.Checkpointed(commit) | ev.Rewound(commit) | ev.Merged(commit=commit):
            return {"commit": commit}
        case ev.Parked(status, reason, until, agent=ev.MAIN):
            wake_at = datetime.fromtimestamp(until, UTC) if until else None
            return {"status": status, "reason": reason, "wake_at": wake_at, **RELEASED}
        case ev.Ended(status, reason, agent=ev.MAIN):
            result = {"branch": event.branch, "commit": event.commit, "crashes": 0}
            return {"status": status, "reason": reason, "ended": timezone.now(), **result, **RELEASED}
    return {}
