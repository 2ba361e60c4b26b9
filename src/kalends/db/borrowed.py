"""A caller's open connection, passed as `tx=`. Kalends never commits it or rolls it back."""

import sys
from typing import Any

from kalends.db.borrowed_drivers import BorrowedAsyncPsycopg, BorrowedPsycopg, BorrowedSqlite
from kalends.db.borrowed_link import Borrowed, Carrier, Distant
from kalends.errors import InvalidInput

__all__ = ["Borrowed", "borrow", "is_django", "is_instance"]


def borrow(tx: Any, on_loop: Carrier | None = None) -> Borrowed:
    """Wrap whatever was passed as `tx=`.

    An async caller gives `on_loop`, which calls a function on its loop and awaits the result.
    """
    if isinstance(tx, Borrowed):
        return tx
    if is_instance(tx, "sqlite3", "Connection"):
        # Only the thread that opened it may use it.
        return Distant(lambda: BorrowedSqlite(tx), on_loop) if on_loop else BorrowedSqlite(tx)
    if is_instance(tx, "psycopg", "Connection"):
        return BorrowedPsycopg(tx)
    if is_instance(tx, "psycopg", "AsyncConnection"):
        return BorrowedAsyncPsycopg(tx, _required(on_loop))
    if is_instance(tx, "kalends.db.borrowed_awaited", "Awaited"):
        return Distant(lambda: borrow(tx.blocking), tx.thread.carry)
    if is_django(tx):
        from kalends.db.borrowed_django import BorrowedDjango

        return BorrowedDjango(tx)
    return _borrow_sqlalchemy(tx, on_loop)


def is_django(tx: object) -> bool:
    is_proxy = is_instance(tx, "django.utils.connection", "ConnectionProxy")
    return is_proxy or is_instance(tx, "django.db.backends.base.base", "BaseDatabaseWrapper")


def is_instance(value: object, module: str, *names: str) -> bool:
    """isinstance for a library that is not imported unless the caller has done so."""
    found = sys.modules.get(module)
    return isinstance(value, tuple(getattr(found, name, ()) for name in names))


def _borrow_sqlalchemy(tx: Any, on_loop: Carrier | None) -> Borrowed:
    asyncio_extension = "sqlalchemy.ext.asyncio"
    if is_instance(tx, "sqlalchemy.orm", "scoped_session") or is_instance(
        tx, asyncio_extension, "async_scoped_session"
    ):
        tx = tx()
    if is_instance(tx, asyncio_extension, "AsyncSession", "AsyncConnection"):
        carry = _required(on_loop)
        blocking = tx.sync_session if hasattr(tx, "sync_session") else tx.sync_connection
        return Distant(
            lambda: borrow(blocking), lambda call: carry(lambda: tx.run_sync(lambda _: call()))
        )
    if is_instance(tx, "sqlalchemy.orm", "Session") or is_instance(tx, "sqlalchemy", "Connection"):
        from kalends.db.borrowed_sqlalchemy import BorrowedSqlAlchemy

        return BorrowedSqlAlchemy(tx)
    raise InvalidInput(
        "tx= takes an open sqlite3, psycopg or Django connection, or a SQLAlchemy Session or "
        f"Connection, not a {type(tx).__qualname__}"
    )


def _required(on_loop: Carrier | None) -> Carrier:
    if on_loop is None:
        raise InvalidInput("tx= is an async connection: await the same call under app.aio")
    return on_loop
