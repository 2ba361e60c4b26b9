"""The transaction that holds both a handler's writes and the ending of its run."""

import os
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, contextmanager
from functools import partial
from time import monotonic
from typing import Any, NamedTuple, ParamSpec, Protocol, TypeVar
from weakref import WeakKeyDictionary

from kalends.db.borrowed import is_instance
from kalends.db.database import Database
from kalends.db.dialect import SQLITE
from kalends.db.session import Session
from kalends.errors import InvalidInput, StateError, StoreUnavailable
from kalends.model.claimed import SUCCESS
from kalends.store import claims
from kalends.tasks.signals import Wait
from kalends.tasks.task import Task

P = ParamSpec("P")
R = TypeVar("R")

_MOST_OPEN = 24
"""Fewer than a pool has connections, so that a handler can still make other calls."""
_turnstiles: WeakKeyDictionary[Database, threading.Semaphore] = WeakKeyDictionary()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_turnstiles.clear)


class Unit(NamedTuple):
    """One open transaction, as Kalends and as the application's code write to it."""

    session: Session
    tx: Any


class Library(Protocol):
    """What `ctx.tx` is an object of: the database's driver, or an ORM."""

    is_implicit: bool
    """Whether code can write through it without asking for `ctx.tx`, as with Django."""

    def lend(self, db: Database) -> AbstractContextManager[Unit]:
        """A transaction that a handler can write in, but cannot commit."""


class Driver:
    is_implicit = False

    @contextmanager
    def lend(self, db: Database) -> Iterator[Unit]:
        with db.transaction(patient=True) as session:
            connection = session.link.connection  # type: ignore[attr-defined]
            with _guarded(connection):
                yield Unit(session, connection)


class TransactionalTask(Task[P, R]):
    def __init__(self, function: Callable[P, R], name: str, library: Library, **options: Any):
        super().__init__(function, name, transactional=True, **options)
        self.library = library
        if self.is_async and library.is_implicit:
            raise InvalidInput(f"{name} must be a plain def: Django has no async transactions")


class HandlerTransaction:
    """Begins when it is first needed, since on SQLite it holds the one write lock."""

    def __init__(
        self,
        db: Database,
        library: Library,
        on_return: "Callable[[HandlerTransaction, Wait | None], None]",
    ) -> None:
        """`on_return` is called if the handler does not fail, and may then call `commit`."""
        self.could_not_begin = False
        self.is_committed = False
        self.ending = SUCCESS
        """What becomes of the run when the transaction commits."""
        self._awaited: Any = None
        self._on_return = on_return
        self._db = db
        self._library = library
        self._stack: ExitStack | None = ExitStack()
        self._unit: Unit | None = None
        self._waited = 0.0
        self._waiting_since: float | None = None

    @property
    def tx(self) -> Any:
        if self._stack is None:
            return None
        return self._awaited or self.begin().tx

    def seconds_waited(self, now: float) -> float:
        """How long it has spent waiting to begin."""
        since = self._waiting_since
        return self._waited + (0 if since is None else now - since)

    @property
    def keeps_others_out(self) -> bool:
        """Whether it holds SQLite's write lock: no lease can be renewed then, nor taken away."""
        return self._unit is not None and self._stack is not None and self._db.dialect is SQLITE

    @contextmanager
    def around(self) -> Iterator[None]:
        if self._library.is_implicit:
            self.begin()
        try:
            yield
        except BaseException as error:
            self._end(error)
            raise
        self._end(None)

    @asynccontextmanager
    async def around_async(self) -> AsyncIterator[None]:
        from kalends.db.borrowed_awaited import Awaited, ConnectionThread

        thread = ConnectionThread()
        try:
            self._awaited = Awaited((await thread.run(self.begin)).tx, thread)
            yield
        except BaseException as error:
            await thread.finish(partial(self._end, error))
            raise
        await thread.finish(partial(self._end, None))

    def begin(self) -> Unit:
        if self._stack is None:
            raise StateError("ctx.tx ended with its handler")
        if self._unit is None:
            self._waiting_since = monotonic()
            try:
                self._unit = self._stack.enter_context(self._lent_in_turn())
            except StoreUnavailable:
                self.could_not_begin = True
                raise
            finally:
                self._waited = self.seconds_waited(monotonic())
                self._waiting_since = None
        return self._unit

    def commit(self, run_id: int, token: int) -> bool:
        """Commit, with the run's ending. False if the run has become another worker's."""
        if self._unit is None or self._stack is None:
            return True
        if self.ending is SUCCESS:
            held = claims.succeed(self._unit.session, token, [run_id])
        else:
            held = claims.end(self._unit.session, [(run_id, token, self.ending)])
        if held:
            self._stack.close()
            self.is_committed = True
        return bool(held)

    def _end(self, error: BaseException | None) -> None:
        try:
            if error is None or isinstance(error, Wait):
                self._on_return(self, error)
        finally:
            stack, self._stack = self._stack, None
            if stack is not None:  # This rolls back whatever has not been committed.
                error = error or _Abandoned()
                stack.__exit__(type(error), error, error.__traceback__)

    @contextmanager
    def _lent_in_turn(self) -> Iterator[Unit]:
        # On SQLite they queue here, so that the renewal of leases is next for the write lock.
        seats = threading.Semaphore(1 if self._db.dialect is SQLITE else _MOST_OPEN)
        with _turnstiles.setdefault(self._db, seats), self._library.lend(self._db) as unit:
            yield unit


class _Abandoned(Exception):
    """Thrown into a transaction to roll it back."""


@contextmanager
def _guarded(connection: Any) -> Iterator[None]:
    """Keep the application's code from ending the transaction of a pooled connection."""
    row_factory = connection.row_factory
    is_sqlite = is_instance(connection, "sqlite3", "Connection")
    try:
        # psycopg refuses commit() and rollback() inside a block of its own.
        with _refusing_commits(connection) if is_sqlite else connection.transaction():
            yield
    finally:
        connection.row_factory = row_factory


@contextmanager
def _refusing_commits(connection: Any) -> Iterator[None]:
    import sqlite3

    def authorize(action: int, *_: object) -> int:
        # SQLite itself rolls back on some errors. Later writes would then each commit alone.
        is_refused = action == sqlite3.SQLITE_TRANSACTION or not connection.in_transaction
        return sqlite3.SQLITE_DENY if is_refused else sqlite3.SQLITE_OK

    connection.set_authorizer(authorize)
    try:
        yield
    except sqlite3.DatabaseError as error:
        if str(error) == "not authorized":
            raise StateError("ctx.tx commits with the run: a handler may not end it") from error
        raise
    finally:
        connection.set_authorizer(None)
