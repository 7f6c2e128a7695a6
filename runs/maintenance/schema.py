"""Migrating the database, and noticing that this process's code has been left behind."""

import pkgutil
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection

import agentdesk
from agentdesk.harness.errors import UserError
from runs import migrations

from . import locks

PARKING_S = 20
KNOWN = frozenset(module.name for module in pkgutil.iter_modules(migrations.__path__))


def installation() -> int:
    """Changes whenever the package is installed anew."""
    try:
        return Path(agentdesk.__file__).stat().st_mtime_ns
    except OSError:
        return 0


LOADED = installation()


def migrate() -> None:
    """Asking Django whether there is anything to do takes longer than most commands."""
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
    from . import backup

    with locks.holding(locks.UPGRADE), locks.holding(locks.WORKERS, PARKING_S) as alone:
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
    """An upgrade is under way or has happened, so this process must do no more work."""
    with locks.holding(locks.UPGRADE, 0, shared=True) as calm:
        if not calm or installation() != LOADED:
            return True
    try:
        return bool(applied() - KNOWN)
    except DatabaseError:
        connection.close()  # the next look reconnects
        return False
