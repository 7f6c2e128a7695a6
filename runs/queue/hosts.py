"""Decides which host may do what. A host is a data folder. With SQLite there is one, and its id is empty."""

import socket
from datetime import timedelta

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from runs.models import Host, Project, Run
from runs.models.review import Decision
from runs.projects import provider, secrets

BEAT_S = 4
LOST_AFTER = timedelta(seconds=20)


def beat() -> None:
    if settings.HOST:
        Host.objects.update_or_create(pk=settings.HOST, defaults={"name": socket.gethostname(), "seen": timezone.now()})


def alive() -> QuerySet[Host]:
    return Host.objects.filter(seen__gt=timezone.now() - LOST_AFTER)


def has_company() -> bool:
    """Tells whether another host has ever used this database. One that is away may come back."""
    return Host.objects.exclude(pk=settings.HOST).exists()


def name_of(host: str) -> str:
    return str(Host.objects.filter(pk=host).first() or host[:6])


def tended() -> QuerySet[Project]:
    """Returns the projects whose background tasks this host does: its own, and those by URL whose host is away."""
    if not settings.HOST:
        return Project.objects.all()
    orphans = ~Q(source__startswith="/") & ~Q(host__in=alive().values("pk"))
    return Project.objects.filter(Q(host=settings.HOST) | orphans)


def bound_to(run: Run) -> str | None:
    """Returns the other host that must take the run, or None if this one may."""
    if not settings.HOST or (run.last_unread_kind == "cancel" and not run.has_begun):
        return None
    if not run.project.is_remote:
        return None if run.project.host == settings.HOST else run.project.host
    if run.host == settings.HOST:
        return None
    has_workspace = run.has_begun and alive().filter(pk=run.host).exists()
    has_seed = not run.commit and Decision.objects.filter(successor=run).exclude(seed="").exists()
    return run.host if has_workspace or has_seed or lacks_secrets(run) else None


def lacks_secrets(run: Run) -> bool:
    if run.last_unread_kind == "cancel":
        return False
    return not provider.is_ready() or bool(secrets.passed(run.project, run.task.options).problem)


def awaited(host: str) -> str:
    """Says that a run is waiting for an absent host. It is empty for a live host, which gives its own reasons."""
    if alive().filter(pk=host).exists():
        return ""
    return f"It needs a repo, a secret or a key that is on host {name_of(host)}. Start `agentdesk worker` there."
