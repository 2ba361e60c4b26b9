"""A caller's open connection, passed as `tx=`. Kalends never commits it or rolls it back."""

import sqlite3
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from kalends.db.dialect import POSTGRES, SQLITE, Dialect, ParameterStyle
from kalends.db.session import Row
from kalends.errors import InvalidInput, KalendsError, StoreError, StoreUnavailable


class Borrowed(ABC):
    """A caller's connection, as a link."""

    style: ParameterStyle
    dialect: Dialect

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    @abstractmethod
    def execute(self, sql: str, values: Mapping[str, object]) -> list[Row]:
        """Run a statement through the caller's own library."""

    @abstractmethod
    def commits_each_statement(self) -> bool:
        """Whether the connection is in autocommit mode with no transaction open."""

    def run(self, sql: str, values: Mapping[str, object]) -> list[Row]:
        try:
            return self.execute(sql, values)
        except KalendsError:
            raise
        except Exception as error:
            # PEP 249 gives this name to faults that are not the statement's, in every driver.
            is_passing = any(base.__name__ == "OperationalError" for base in type(error).__mro__)
            kind = StoreUnavailable if is_passing else StoreError
            reason = str(error).partition("\n")[0]
            raise kind(f"the connection given as tx= failed: {reason}") from error

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """All or nothing, leaving the caller's transaction usable either way."""
        if self.commits_each_statement():
            start = "BEGIN IMMEDIATE" if self.dialect is SQLITE else "BEGIN"
            keep, undo = ["COMMIT"], ["ROLLBACK"]
        else:
            if self.dialect is SQLITE:
                self._open_sqlite_transaction()
            start = "SAVEPOINT kalends"
            keep = ["RELEASE SAVEPOINT kalends"]
            undo = ["ROLLBACK TO SAVEPOINT kalends", *keep]
        self.run(start, {})
        try:
            yield
        except BaseException:
            for statement in undo:
                self.run(statement, {})
            raise
        for statement in keep:
            self.run(statement, {})

    def _open_sqlite_transaction(self) -> None:
        # The sqlite3 module begins a transaction only before a write. Without one, releasing
        # the savepoint would commit. This write changes nothing, and takes the write lock.
        self.run("UPDATE kalends_meta SET value = value WHERE 0", {})


class _Sqlite(Borrowed):
    style = "named"
    dialect = SQLITE

    def execute(self, sql: str, values: Mapping[str, object]) -> list[Row]:
        with closing(self.connection.cursor()) as cursor:
            cursor.row_factory = None
            return list(cursor.execute(sql, values))

    def commits_each_statement(self) -> bool:
        connection = self.connection
        autocommit = getattr(connection, "autocommit", None) is True
        return (autocommit or connection.isolation_level is None) and not connection.in_transaction


class _Psycopg(Borrowed):
    style = "pyformat"
    dialect = POSTGRES

    def execute(self, sql: str, values: Mapping[str, object]) -> list[Row]:
        import psycopg

        with psycopg.Cursor(self.connection, row_factory=psycopg.rows.tuple_row) as cursor:
            cursor.execute(sql, values, prepare=False)
            return cursor.fetchall() if cursor.description else []

    def commits_each_statement(self) -> bool:
        is_idle = self.connection.info.transaction_status.name == "IDLE"
        return bool(self.connection.autocommit and is_idle)


class _AsyncPsycopg(_Psycopg):
    def __init__(self, connection: Any, on_loop: "OnLoop") -> None:
        super().__init__(connection)
        self._on_loop = on_loop

    def execute(self, sql: str, values: Mapping[str, object]) -> list[Row]:
        rows: list[Row] = self._on_loop(lambda: self._execute(sql, values))
        return rows

    async def _execute(self, sql: str, values: Mapping[str, object]) -> list[Row]:
        import psycopg

        factory = psycopg.rows.tuple_row
        async with psycopg.AsyncCursor(self.connection, row_factory=factory) as cursor:
            await cursor.execute(sql, values, prepare=False)
            return await cursor.fetchall() if cursor.description else []


class _SqliteOnLoop(_Sqlite):
    """A sqlite3 connection may only be used by the thread that opened it."""

    def __init__(self, connection: Any, on_loop: "OnLoop") -> None:
        super().__init__(connection)
        self._on_loop = on_loop

    def execute(self, sql: str, values: Mapping[str, object]) -> list[Row]:
        rows: list[Row] = self._on_loop(lambda: _Sqlite.execute(self, sql, values))
        return rows

    def commits_each_statement(self) -> bool:
        return bool(self._on_loop(lambda: _Sqlite.commits_each_statement(self)))


OnLoop = Callable[[Callable[[], Any]], Any]
"""Calls a function on the async caller's event loop, awaits what it returns, and waits."""


def borrow(tx: object, on_loop: OnLoop | None = None) -> Borrowed:
    """Wrap whatever was passed as `tx=`. `on_loop` is given when the caller is async."""
    if isinstance(tx, Borrowed):
        return tx
    if isinstance(tx, sqlite3.Connection):
        return _SqliteOnLoop(tx, on_loop) if on_loop else _Sqlite(tx)
    if _is_instance(tx, "psycopg", "Connection"):
        return _Psycopg(tx)
    if _is_instance(tx, "psycopg", "AsyncConnection"):
        return _AsyncPsycopg(tx, _required(on_loop))
    raise InvalidInput(
        f"tx= takes an open sqlite3 or psycopg connection, not a {type(tx).__qualname__}"
    )


def _is_instance(value: object, module: str, name: str) -> bool:
    """isinstance for a library that is not imported unless the caller has done so."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _required(on_loop: OnLoop | None) -> OnLoop:
    if on_loop is None:
        raise InvalidInput("tx= is an async connection: await the same call under app.aio")
    return on_loop
