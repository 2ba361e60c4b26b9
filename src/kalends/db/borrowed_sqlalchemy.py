"""A caller's SQLAlchemy Session or Connection, on any driver."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, text
from sqlalchemy.exc import UnboundExecutionError
from sqlalchemy.orm import Session

from kalends.db.borrowed_drivers import sqlite_commits_each_statement
from kalends.db.borrowed_link import Borrowed, dialect_named
from kalends.db.dialect import SQLITE
from kalends.db.session import Row
from kalends.errors import InvalidInput

_statement = lru_cache(maxsize=1024)(text)


class BorrowedSqlAlchemy(Borrowed):
    style = "named"  # SQLAlchemy turns it into the driver's.
    reads_quoted_colons = True

    def __init__(self, connection: Session | Connection) -> None:
        self.connection = connection
        try:
            bind = connection.get_bind() if isinstance(connection, Session) else connection
        except UnboundExecutionError:
            raise InvalidInput(
                "tx= is a Session with no single engine: pass its connection to Kalends' "
                "database, session.connection(bind_arguments=...)"
            ) from None
        self.dialect = dialect_named(bind.dialect.name)

    @property
    def core_connection(self) -> Connection:
        held: Session | Connection = self.connection
        return held.connection() if isinstance(held, Session) else held

    def execute(self, sql: str, values: Mapping[str, object]) -> list[Row]:
        result = self.core_connection.execute(_statement(sql), values)
        return list(map(tuple, result)) if result.returns_rows else []

    def commits_each_statement(self) -> bool:
        pooled: Any = self.core_connection.connection
        if self.dialect is SQLITE:
            return sqlite_commits_each_statement(pooled.driver_connection)
        return pooled.dbapi_connection.autocommit and not _has_begun(pooled.driver_connection)

    def flush(self) -> None:
        if isinstance(self.connection, Session):
            self.connection.flush()


def _has_begun(driver: Any) -> bool:
    """Whether a transaction was begun by hand on a PostgreSQL connection in autocommit mode."""
    if hasattr(driver, "is_in_transaction"):  # asyncpg
        return bool(driver.is_in_transaction())
    return hasattr(driver, "info") and driver.info.transaction_status != 0
