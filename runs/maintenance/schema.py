"""Migrates the database, and detects that agentdesk was upgraded while this process was running."""

import pkgutil
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection

import agentdesk
from agentdesk.harness.errors import UserError
from runs import migrations

from . import backup, locks

WORKERS_STOP_S = 20
KNOWN = frozenset(module.name for module in pkgutil.iter_modules(migrations.__path__))


def installation() -> int:
    """A value that changes whenever the package is installed anew."""
    try:
        return Path(agentdesk.__file__).stat().st_mtime_ns
    except OSError:
        return 0


LOADED = installation()


def migrate() -> None:
    """Compares the migrations' names itself, since Django's own check takes longer than most commands."""
    with locks.holding(locks.MIGRATE):
        try:
            done = applied() if "django_migrations" in connection.introspection.table_names() else set()
        except DatabaseError as error:
            raise UserError(f"The database cannot be opened: {' '.join(str(error).split())}") from error
        if done - KNOWN:
            raise UserError(f"A newer agentdesk wrote the data in {settings.HOME}. Upgrade this one.")
        if done != KNOWN:
            upgrade(is_new=not done)


def upgrade(is_new: bool) -> None:
    with locks.holding(locks.UPGRADE), locks.holding(locks.WORKERS, WORKERS_STOP_S) as alone:
        if not alone:
            raise UserError("The database needs migrating, but an older worker is still using it. Stop that first.")
        if not is_new and backup.is_possible():
            backup.automatic(backup.BEFORE_MIGRATION)
        call_command("migrate", verbosity=0, skip_checks=True)


def applied() -> set[str]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT name FROM django_migrations WHERE app = 'runs'")
        return {name for (name,) in cursor.fetchall()}


def is_outdated() -> bool:
    """Whether an upgrade is under way or has happened, in which case this process must do no more work."""
    with locks.holding(locks.UPGRADE, 0, shared=True) as is_free:
        if not is_free or installation() != LOADED:
            return True
    try:
        return bool(applied() - KNOWN)
    except DatabaseError:
        connection.close()  # the next call reconnects
        return False
