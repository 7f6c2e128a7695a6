"""A backup is a .tar.gz of the parts of the data folder that cannot be made again."""

import os
import sqlite3
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from fnmatch import fnmatch
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.utils import timezone

from agentdesk.harness.errors import UserError
from agentdesk.harness.workspace import Store

from . import capacity, locks

DATABASE = "private/agentdesk.sqlite3"
DAILY, BEFORE_MIGRATION = "daily", "before-migration"
KEPT = 7  # of each automatic kind
DAY_S = 86_400
DRAFT = ".draft-"
SERVICE_SCRIPT = "service.sh"
NOT_SETTINGS = ("*.lock", "*.sqlite3*", "address", "tmp*", SERVICE_SCRIPT)  # the script holds the API key
GIT_TEMPORARY = ("tmp_*", ".tmp-*", "*.keep")  # what git has not finished writing, among its objects


def folder() -> Path:
    return settings.HOME / "backups"


def stamp() -> str:
    return f"{timezone.now():%Y%m%d-%H%M%S-%f}"[:-3]


def is_possible() -> bool:
    return connection.vendor == "sqlite"


def require_sqlite() -> None:
    if not is_possible():
        raise UserError(
            "agentdesk backs up and restores only SQLite. With DATABASE_URL, use pg_dump and pg_restore, "
            f"and copy {settings.HOME / 'projects'} after the dump."
        )


def database_file() -> Path:
    return Path(connection.settings_dict["NAME"])


def whole(target: Path | None = None) -> Path:
    """Backs up the database, the settings and the stores. `target` is a new file, or a folder to put one in."""
    require_sqlite()
    if target is None or target.is_dir():
        target = (target or folder()) / f"agentdesk-{stamp()}.tar.gz"
    if os.path.lexists(target):
        raise UserError(f"{target} is already there. Choose another name.")
    with locks.holding(locks.MAINTENANCE):
        return write(target.absolute(), everything=True)


def daily() -> None:
    """Makes the daily backup if it is due and the disk has room for both the copy and the archive."""
    is_due = all(abs(time.time() - path.stat().st_mtime) >= DAY_S for path in of_kind(DAILY))
    if is_possible() and is_due and capacity.free_disk() > capacity.LEAST_DISK + 2 * database_file().stat().st_size:
        automatic(DAILY)


def automatic(kind: str) -> Path:
    """Backs up the database alone. The oldest backups of this kind are removed only after it is written."""
    made = write(folder() / f"{kind}-{stamp()}.tar.gz", everything=False)
    for old in of_kind(kind)[:-KEPT]:
        if old != made:  # the clock may have been put back
            old.unlink(missing_ok=True)
    return made


def of_kind(kind: str) -> list[Path]:
    return sorted(folder().glob(f"{kind}-*.tar.gz"))


def write(target: Path, everything: bool) -> Path:
    try:
        folder().mkdir(mode=0o700, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=target.parent, prefix=DRAFT, delete=False) as draft:  # mode 600
            try:
                with tarfile.open(fileobj=draft, mode="w:gz", compresslevel=1, dereference=True) as archive:
                    add_database(archive)  # first, so that the stores hold every commit that it names
                    for path in other_parts() if everything else ():
                        archive.add(path, str(path.relative_to(settings.HOME)), recursive=False)
                draft.flush()
                os.fsync(draft.fileno())
                Path(draft.name).replace(target)
            finally:
                Path(draft.name).unlink(missing_ok=True)
    except (OSError, sqlite3.Error) as error:
        raise UserError(f"Cannot write the backup {target}: {getattr(error, 'strerror', None) or error}.") from error
    return target


def add_database(archive: tarfile.TarFile) -> None:
    with tempfile.TemporaryDirectory(dir=folder(), prefix=DRAFT) as scratch:
        file = Path(scratch, "copy")
        with closing(sqlite3.connect(database_file())) as live, closing(sqlite3.connect(file)) as copy:
            live.backup(copy)  # in one step, and so from one snapshot; in WAL mode writers go on
            check(copy)
        file.chmod(0o600)
        archive.add(file, DATABASE)


def check(database: sqlite3.Connection) -> None:
    """A damaged copy must not push out the good ones, nor replace a database."""
    (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise sqlite3.DatabaseError(f"the database is damaged ({' '.join(verdict.split())})")


def other_parts() -> Iterator[Path]:
    yield from settings_files(settings.HOME)
    for ready in sorted(settings.HOME.glob("projects/*/store.git/ready")):
        yield from store_parts(ready.parent)


def settings_files(home: Path) -> list[Path]:
    return [path for path in sorted((home / "private").iterdir()) if path.is_file() and not matches(path, NOT_SETTINGS)]


def store_parts(store: Path) -> Iterator[Path]:
    """Yields refs before objects. Objects are only ever added, so the store is locked for the refs alone."""
    with Store(store, "").writing():
        for path in sorted(store.iterdir()):
            if path.is_file() and path.suffix != ".flock" and not matches(path, GIT_TEMPORARY):
                yield path
        yield from walk(store / "refs", ())
    for path in sorted(store.iterdir()):
        if path.is_dir() and path.name not in ("refs", "modules"):
            yield from walk(path, GIT_TEMPORARY)
    for ready in sorted(store.glob("modules/*/ready")):
        yield from store_parts(ready.parent)


def walk(top: Path, ignored: tuple[str, ...]) -> Iterator[Path]:
    yield top
    for path in sorted(top.iterdir()) if top.is_dir() else ():
        if not matches(path, ignored):
            yield from walk(path, ignored)


def matches(path: Path, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(path.name, pattern) for pattern in patterns)
