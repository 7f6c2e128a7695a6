"""Putting a backup in place of the data. What it replaces is moved aside, never removed."""

import gzip
import shutil
import sqlite3
import tarfile
import tempfile
import zlib
from contextlib import ExitStack, closing, suppress
from pathlib import Path, PurePosixPath

from django.conf import settings
from django.core.management import call_command
from django.db import connections

from agentdesk.harness.errors import UserError

from . import backup, locks, schema

LOCK_TIMEOUT_S = 1
CHUNK = 1 << 20


def restore(file: Path) -> Path | None:
    """Returns the folder that holds what was replaced, if anything was."""
    backup.require_sqlite()
    with ExitStack() as stack:
        stack.enter_context(locks.holding(locks.MIGRATE))
        for name in (locks.SERVE, locks.SERVERS, locks.WORKERS, locks.MAINTENANCE):
            if not stack.enter_context(locks.holding(name, LOCK_TIMEOUT_S)):
                raise UserError(f"agentdesk is running in {settings.HOME}. Stop `serve`, workers and runs first.")
        connections.close_all()
        staged = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=settings.HOME, prefix=backup.DRAFT)))
        try:
            unpack(file, staged)
            make_ready(staged / backup.DATABASE)
        except (OSError, EOFError, ValueError, zlib.error, tarfile.TarError, sqlite3.Error) as error:
            why = getattr(error, "strerror", None) or error
            raise UserError(f"Cannot restore {file}: {why}. Nothing was changed.") from error
        used = ids_used()
        aside = swap(staged)
        call_command("migrate", verbosity=0, skip_checks=True)  # first, since a rebuilt table forgets its sequence
        skip_ids(used)
        return aside


def unpack(file: Path, staged: Path) -> None:
    with gzip.open(file) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            parts = PurePosixPath(member.name).parts
            is_ours = parts[:1] in (("private",), ("projects",)) and ".." not in parts
            if not is_ours or not (member.isfile() or member.isdir()):
                raise ValueError(f"no backup of agentdesk holds {member.name!r}")
            path = staged.joinpath(*parts)
            (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
            if content := archive.extractfile(member):
                with path.open("wb") as copy:
                    shutil.copyfileobj(content, copy)
                path.chmod(member.mode & 0o755 | 0o400)
        while stream.read(CHUNK):  # gzip's checksum is at the very end
            pass
    if not (staged / backup.DATABASE).is_file():
        raise ValueError("it holds no database")


def make_ready(file: Path) -> None:
    with closing(sqlite3.connect(file)) as database, database:
        backup.check(database)
        applied = {name for (name,) in database.execute("SELECT name FROM django_migrations WHERE app = 'runs'")}
        if applied - schema.KNOWN:
            raise ValueError("a newer agentdesk made it, so upgrade this one")
        if "0002_access" in applied:  # or a device that was revoked since would be let in again
            database.execute("DELETE FROM runs_device")
            database.execute("DELETE FROM runs_link")


def skip_ids(used: list[tuple[str, int]]) -> None:
    """Branches, checkpoints and stores are named after ids, so no id may be used twice."""
    with closing(sqlite3.connect(backup.database_file())) as database, database:
        for table, number in used:
            raised = database.execute("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = ?", (number, table))
            if not raised.rowcount:
                database.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, number))


def ids_used() -> list[tuple[str, int]]:
    """The ids known from folder names and from the database being replaced, which may be missing or damaged."""
    found = [
        (table, int(path.name))
        for table, name in (("runs_run", "runs"), ("runs_project", "projects"))
        for path in (settings.HOME / name).glob("*")
        if path.name.isdecimal()
    ]
    address = f"{backup.database_file().absolute().as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as old:
        found += old.execute("SELECT name, seq FROM sqlite_sequence WHERE name IN ('runs_run', 'runs_project')")
    return found


def swap(staged: Path) -> Path | None:
    """Moves the staged files in, the database last. Clones are moved aside, being newer than the restored logs."""
    home, database = settings.HOME, backup.database_file()
    incoming = {home / "private" / path.name: path for path in backup.settings_files(staged)}
    if (staged / "projects").exists():
        incoming[home / "projects"] = staged / "projects"
    incoming[database] = staged / backup.DATABASE
    aside = home / f"replaced-{backup.stamp()}"
    for path in (*incoming, Path(f"{database}-wal"), Path(f"{database}-shm"), home / "runs"):
        if path.exists():
            aside.mkdir(mode=0o700, exist_ok=True)
            shutil.move(path, aside / path.name)
    for path, new in incoming.items():
        shutil.move(new, path)
    return aside if aside.exists() else None
