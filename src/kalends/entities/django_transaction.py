"""A transaction on the Django project's own connection."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from kalends.db.borrowed_link import first_line, is_passing
from kalends.db.database import Database
from kalends.db.dialect import SQLITE
from kalends.db.session import Session
from kalends.errors import StoreError, StoreUnavailable, needs_extra
from kalends.worker.transactions import Unit

with needs_extra("django"):
    from django.db import DEFAULT_DB_ALIAS, Error, connections, transaction

_PATIENCE_SECONDS = 120


class Django:
    is_implicit = True

    def __init__(self, find_alias: Callable[[], str] | None = None) -> None:
        """By default it uses the database that the Django app has put Kalends in."""
        self._find_alias = find_alias

    @contextmanager
    def lend(self, db: Database) -> Iterator[Unit]:
        alias = self._find_alias() if self._find_alias else getattr(db, "alias", DEFAULT_DB_ALIAS)
        connection = connections[alias]
        with atomically(db, connection) as session:
            yield Unit(session, connection)


@contextmanager
def atomically(db: Database, connection: Any) -> Iterator[Session]:
    """`transaction.atomic()`, which Kalends' own statements join."""
    is_outermost = not connection.in_atomic_block
    try:
        with ExitStack() as stack:
            yield _begin(db, connection, stack)
            if connection.needs_rollback:  # Django would roll back without a word.
                raise StoreError("the transaction was marked for rollback, so nothing was written")
    except Error as error:
        if is_passing(error):
            raise StoreUnavailable(f"Django's connection failed: {first_line(error)}") from error
        raise
    finally:
        if is_outermost and connection.errors_occurred:
            # On a worker no request ever ends, so nothing else would drop a broken connection.
            connection.close_if_unusable_or_obsolete()


def _begin(db: Database, connection: Any, stack: ExitStack) -> Session:
    """Begin, waiting for SQLite's write lock for longer than Django's five seconds."""
    may_wait = db.dialect is SQLITE and not connection.in_atomic_block
    deadline = time.monotonic() + _PATIENCE_SECONDS
    if not connection.in_atomic_block:
        db.prepare()  # A transaction that has read first cannot wait for the write lock.
    while True:
        try:
            with ExitStack() as trial:
                trial.enter_context(transaction.atomic(connection.alias))
                session = trial.enter_context(db.session(connection))
                session.link.take_write_lock()  # type: ignore[attr-defined]
                stack.push(trial.pop_all())
                return session
        except (Error, StoreUnavailable) as error:
            if not (may_wait and is_passing(error) and time.monotonic() < deadline):
                raise
            time.sleep(0.01)
