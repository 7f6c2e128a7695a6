"""Caches what is computed from git blobs, for all the runs of a project. It may be deleted at any time."""

import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path

import msgspec

from agentdesk.harness.workspace.git import locked

BUSY_S = 30
SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS blobs (key TEXT PRIMARY KEY, value BLOB);
CREATE TABLE IF NOT EXISTS tags (tag TEXT, key TEXT, PRIMARY KEY (tag, key)) WITHOUT ROWID;
"""
AMONG = "IN (SELECT value FROM json_each(?))"


class Cache:
    """It keeps no connection open, so it is safe to use after a fork."""

    def __init__(self, file: Path) -> None:
        self.file = file
        with locked(file.with_suffix(".flock")):
            try:
                self._create()
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                    raise
                file.unlink()
                self._create()

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        return dict(self._select(f"SELECT key, value FROM blobs WHERE key {AMONG}", keys))

    def known(self, keys: Iterable[str]) -> set[str]:
        return {key for key, _ in self._select(f"SELECT key, '' FROM blobs WHERE key {AMONG}", keys)}

    def tagged(self, tags: Iterable[str]) -> set[str]:
        return {key for key, _ in self._select(f"SELECT key, '' FROM tags WHERE tag {AMONG}", tags)}

    def put(self, values: Mapping[str, bytes], tags: Iterable[tuple[str, str]] = ()) -> None:
        with self._connect() as database, database:
            database.execute("PRAGMA synchronous = NORMAL")
            database.executemany("INSERT OR REPLACE INTO blobs VALUES (?, ?)", values.items())
            database.executemany("INSERT OR IGNORE INTO tags VALUES (?, ?)", tags)

    def _select(self, query: str, among: Iterable[str]) -> list[tuple[str, bytes]]:
        with self._connect() as database:
            return database.execute(query, [msgspec.json.encode(list(among)).decode()]).fetchall()

    def _create(self) -> None:
        with self._connect() as database:
            database.executescript(SCHEMA)

    def _connect(self) -> "closing[sqlite3.Connection]":
        return closing(sqlite3.connect(self.file, timeout=BUSY_S))
