"""Empties the outbox. Several stewards may do so at once: a sender first claims the channel, then the notice."""

import signal
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agentdesk.harness.errors import UserError
from runs.models import OPEN, Preferences, Run
from runs.models.notify import Channel, Hours, Notice

from . import channels, digest
from .outbox import QUESTION, TEST

State = Notice.State
PATIENCE_S = 45
TERM = timedelta(seconds=PATIENCE_S + 15)  # after which a sender is taken for dead
BACKOFF_S = (5, 30, 120, 600, 1800, 3600, 3 * 3600)
KEPT = timedelta(days=14)


def keep_hours() -> None:
    """Sends the digest, which takes in what quiet hours held back, and lets go of whatever is still held."""
    if not (hours := Hours.objects.first()):
        return
    now = timezone.now()
    if (morning := latest(hours, now)) > hours.digested:
        with transaction.atomic():
            if Hours.objects.filter(digested=hours.digested).update(digested=now):
                if hours.digest:
                    digest.post(hours.digested, morning)
                Notice.objects.filter(due__lt=now - KEPT).delete()
    held = Notice.objects.filter(state=State.HELD)
    if not is_quiet(hours, now) and held.exists():
        held.update(state=State.PENDING)


def latest(hours: Hours, now: datetime) -> datetime:
    return max(moment for moment in Preferences.load().calendar.daily(hours.morning, now) if moment <= now)


def is_quiet(hours: Hours, now: datetime) -> bool:
    if not hours.quiet:
        return False
    began = max(one for one in Preferences.load().calendar.daily(hours.quiet_from, now) if one <= now)
    return began > latest(hours, now)


def claim() -> Callable[[], None] | None:
    now = timezone.now()
    due = Notice.objects.filter(state=State.PENDING, due__lte=now)
    if not due.exists():
        return None
    if is_quiet(hours := Hours.load(), now):
        due.exclude(kind__in=(TEST, QUESTION) if hours.questions_wake else (TEST,)).update(state=State.HELD)
    while notice := due.filter(channel__host=settings.HOST, channel__busy_until__lte=now).order_by("pk").first():
        with transaction.atomic():
            if Channel.objects.filter(pk=notice.channel_id, busy_until__lte=now).update(busy_until=now + TERM):
                if due.filter(pk=notice.pk, tries=notice.tries).update(tries=notice.tries + 1, due=now + TERM):
                    return partial(deliver, notice.pk, notice.channel_id, notice.tries + 1)
                transaction.set_rollback(True)
    return None


def deliver(pk: int, channel: int, tries: int) -> None:
    mine = Notice.objects.filter(pk=pk, tries=tries, state=State.PENDING)
    try:
        notice = mine.select_related("channel").first()
        if notice and is_moot(notice):
            mine.delete()
        elif notice:
            settle(mine, notice, attempt(notice))
    except channels.Unsubscribed:
        Channel.objects.filter(pk=channel).delete()
    finally:
        Channel.objects.filter(pk=channel).update(busy_until=timezone.now())


def is_moot(notice: Notice) -> bool:
    """A question of a run that has since ended."""
    return notice.kind == QUESTION and not Run.objects.filter(pk=notice.run, status__in=OPEN).exists()


def attempt(notice: Notice) -> str:
    """What went wrong, if anything. The alarm is for a server that trickles, which no socket timeout ends."""

    def give_up(*_: object) -> None:
        raise UserError(f"The service did not answer within {PATIENCE_S} seconds.")

    before = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(PATIENCE_S)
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
def settle(mine: QuerySet[Notice], notice: Notice, error: str) -> None:
    now = timezone.now()
    Channel.objects.filter(pk=notice.channel_id).update(tried=now, error=error)
    if not error:
        mine.update(state=State.SENT)
    elif notice.kind == TEST or notice.tries > len(BACKOFF_S):
        mine.update(state=State.FAILED)
    else:
        mine.update(due=now + timedelta(seconds=BACKOFF_S[notice.tries - 1]))
