"""A caller's own sqlite3 or psycopg connection."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from kalends.db.borrowed_link import Borrowed, Carrier
from kalends.db.dialect import POSTGRES, SQLITE
from kalends.db.session import Row


class BorrowedSqlite(Borrowed):
    style = "named"
    dialect = SQLITE

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    def execute(self, sql: str, values: Mapping[str, object]) -> list[Row]:
        with closing(self.connection.cursor()) as cursor:
            cursor.row_factory = None
            return list(cursor.execute(sql, values))

    def commits_each_statement(self) -> bool:
        return sqlite_commits_each_statement(self.connection)


class BorrowedPsycopg(Borrowed):
    style = "pyformat"
    dialect = POSTGRES

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    def execute(self, sql: str, values: Mapping[str, object]) -> list[Row]:
        import psycopg

        with psycopg.Cursor(self.connection, row_factory=psycopg.rows.tuple_row) as cursor:
            cursor.execute(sql, values, prepare=False)
            return cursor.fetchall() if cursor.description else []

    def commits_each_statement(self) -> bool:
        is_idle = self.connection.info.transaction_status.name == "IDLE"
        return bool(self.connection.autocommit and is_idle)


class BorrowedAsyncPsycopg(BorrowedPsycopg):
    def __init__(self, connection: Any, on_loop: Carrier) -> None:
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


def sqlite_commits_each_statement(connection: Any) -> bool:
    # From Python 3.12, `autocommit` is True or False where it overrides `isolation_level`.
    autocommit = getattr(connection, "autocommit", None)
    if not isinstance(autocommit, bool):
        autocommit = connection.isolation_level is None
    return autocommit and not connection.in_transaction
