"""A SQLAlchemy Session inside a transaction that Kalends, or its caller, already has open.

The engines here have no address and no pool. They speak over the transaction's own connection,
so all that holds for that one (SQLite's write queue, forks, poolers, a sandbox) holds for them.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from kalends.db.borrowed import is_instance
from kalends.db.database import Database
from kalends.errors import InvalidInput, needs_extra
from kalends.worker.transactions import Driver, Unit

with needs_extra("sqlalchemy"):
    from sqlalchemy import Connection, Engine, NullPool, create_engine, orm

    from kalends.db.borrowed_sqlalchemy import BorrowedSqlAlchemy

_next_connection: ContextVar["_Lent"] = ContextVar("next_connection")


class SqlAlchemy:
    is_implicit = False

    @contextmanager
    def lend(self, db: Database) -> Iterator[Unit]:
        with Driver().lend(db) as unit, orm_session(unit.session.link) as session:
            yield Unit(unit.session, session)


@contextmanager
def orm_session(link: Any) -> Iterator[orm.Session]:
    """A Session whose commit and rollback reach no further than a savepoint."""
    with (
        _connection_over(link) as connection,
        orm.Session(
            connection, expire_on_commit=False, join_transaction_mode="create_savepoint"
        ) as session,
    ):
        yield session
        session.commit()


@contextmanager
def _connection_over(link: Any) -> Iterator[Connection]:
    if isinstance(link, BorrowedSqlAlchemy):
        yield link.core_connection
        return
    is_sqlite = isinstance(link.connection, sqlite3.Connection)
    if not is_sqlite and not is_instance(link.connection, "psycopg", "Connection"):
        raise InvalidInput(
            f"SQLAlchemy cannot write through a {type(link.connection).__qualname__}: "
            "pass a Session or Connection as tx="
        )
    token = _next_connection.set(_Lent(link.connection))
    try:
        connection = _engine(is_sqlite).connect()
    finally:
        _next_connection.reset(token)
    with connection, connection.begin():
        yield connection


@cache
def _engine(is_sqlite: bool) -> Engine:
    url = "sqlite://" if is_sqlite else "postgresql+psycopg://"
    options = {} if is_sqlite else {"use_native_hstore": False}
    return create_engine(url, creator=_next_connection.get, poolclass=NullPool, **options)


class _Lent:
    """A driver's connection that SQLAlchemy can run statements on, but cannot end or alter."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)

    def cursor(self, *args: Any, **options: Any) -> Any:
        if not isinstance(self._connection, sqlite3.Connection):
            from psycopg.rows import tuple_row

            return self._connection.cursor(*args, row_factory=tuple_row, **options)
        cursor = self._connection.cursor()
        cursor.row_factory = None
        return cursor

    def _do_nothing(self, *_: object) -> None:
        pass

    commit = rollback = close = add_notice_handler = _do_nothing
