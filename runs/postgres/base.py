"""Transactions take turns, and any text can be stored."""

from collections.abc import Callable
from typing import Any

from django.db import Error
from django.db.backends.postgresql import base
from psycopg.types.json import Jsonb

TURNS = int.from_bytes(b"agentdsk")  # the key of the advisory lock
LONGEST_IDLE_S = 15  # inside a transaction, after which the server takes its host for lost


class DatabaseWrapper(base.DatabaseWrapper):
    data_types = base.DatabaseWrapper.data_types | {"CharField": "varchar"}  # a long title must not fail a commit

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.execute_wrappers.append(with_storable_text)

    def init_connection_state(self) -> None:
        super().init_connection_state()
        self.connection.execute(f"SET idle_in_transaction_session_timeout = '{LONGEST_IDLE_S}s'")

    def set_autocommit(self, autocommit: bool, force_begin_transaction_with_broken_autocommit: bool = False) -> None:
        """As BEGIN IMMEDIATE does. With one lock before all others, two transactions cannot deadlock."""
        super().set_autocommit(autocommit, force_begin_transaction_with_broken_autocommit)
        if not autocommit:
            try:
                with self.cursor() as cursor:
                    cursor.execute("SELECT pg_advisory_xact_lock(%s)", [TURNS])
            except Error:
                self.close()  # no atomic block has begun, so none would roll back
                raise


def with_storable_text(execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any) -> Any:
    return execute(sql, storable(params), many, context)


def storable(value: Any) -> Any:
    """PostgreSQL refuses NUL and lone surrogates, in text and in JSON alike."""
    match value:
        case str():
            return (value if value.isascii() else value.encode(errors="replace").decode()).replace("\0", "\ufffd")
        case list() | tuple():
            return [storable(item) for item in value]
        case dict():
            return {storable(key): storable(item) for key, item in value.items()}
        case Jsonb():
            return Jsonb(storable(value.obj), value.dumps)
    return value
