"""Sends the notices in the outbox as background tasks, and applies quiet hours."""

import signal
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from agentdesk.harness.errors import UserError
from runs.claims import Claim
from runs.models import OPEN, Preferences, Run
from runs.models.notify import Channel, Hours, Notice

from . import channels, digest
from .outbox import QUESTION, TEST

State = Notice.State
TIMEOUT_S = 45
BACKOFF_S = (5, 30, 120, 600, 1800, 3600, 3 * 3600)
KEPT = timedelta(days=14)


def keep_hours() -> None:
    """Sends the digest, which summarises what quiet hours delayed, and releases any notice that is still delayed."""
    if not (hours := Hours.objects.first()):
        return
    now = timezone.now()
    if (morning := last_morning(hours, now)) > hours.digested:
        with transaction.atomic():
            if Hours.objects.filter(digested=hours.digested).update(digested=now):
                if hours.digest:
                    digest.post(hours.digested, morning)
                Notice.objects.filter(free_at__lt=now - KEPT).delete()
    held = Notice.objects.filter(state=State.HELD)
    if not is_quiet(hours, now) and held.exists():
        held.update(state=State.PENDING)


def last_morning(hours: Hours, now: datetime) -> datetime:
    return max(moment for moment in Preferences.load().calendar.daily(hours.morning, now) if moment <= now)


def is_quiet(hours: Hours, now: datetime) -> bool:
    if not hours.quiet:
        return False
    began = max(one for one in Preferences.load().calendar.daily(hours.quiet_from, now) if one <= now)
    return began > last_morning(hours, now)


def pending() -> QuerySet[Notice]:
    """The oldest due notice of each idle channel. That keeps them in order, and a slow service occupies one worker."""
    now = timezone.now()
    due = Notice.objects.filter(state=State.PENDING, free_at__lte=now)
    older = due.filter(channel=OuterRef("channel"), pk__lt=OuterRef("pk"))
    return due.filter(~Exists(older), channel__host=settings.HOST, channel__busy_until__lte=now)


def deliver(claim: Claim[Notice]) -> None:
    notice = claim.item
    if not claim.renew():
        return
    if must_wait_for_morning(notice):
        claim.row.update(state=State.HELD, tries=notice.tries - 1, free_at=timezone.now())
        return
    if is_obsolete(notice):
        claim.row.delete()
        return
    channel = Channel.objects.filter(pk=notice.channel_id)
    channel.update(busy_until=timezone.now() + timedelta(seconds=TIMEOUT_S))
    try:
        with claim.renewed():
            error = attempt(notice)
        record_attempt(claim.row, notice, error)
    except channels.Unsubscribed:
        channel.delete()
    finally:
        channel.update(busy_until=timezone.now())


def must_wait_for_morning(notice: Notice) -> bool:
    hours = Hours.load()
    is_urgent = notice.kind == TEST or (notice.kind == QUESTION and hours.questions_wake)
    return not is_urgent and is_quiet(hours, timezone.now())


def is_obsolete(notice: Notice) -> bool:
    """Whether it is a question of a run that has since ended."""
    return notice.kind == QUESTION and not Run.objects.filter(pk=notice.run, status__in=OPEN).exists()


def attempt(notice: Notice) -> str:
    """Returns the error, if any. The alarm ends a response that arrives too slowly for a socket timeout to fire."""

    def give_up(*_: object) -> None:
        raise UserError(f"The service did not answer within {TIMEOUT_S} seconds.")

    before = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(TIMEOUT_S)
    try:
        channels.send(notice)
    except channels.Unsubscribed:
        raise
    except UserError as problem:
        return str(problem)
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)
    return ""


@transaction.atomic
def record_attempt(row: QuerySet[Notice], notice: Notice, error: str) -> None:
    now = timezone.now()
    Channel.objects.filter(pk=notice.channel_id).update(tried=now, error=error)
    if not error:
        row.update(state=State.SENT)
    elif notice.kind == TEST or notice.tries > len(BACKOFF_S):
        row.update(state=State.FAILED)
    else:
        row.update(free_at=now + timedelta(seconds=BACKOFF_S[notice.tries - 1]))
