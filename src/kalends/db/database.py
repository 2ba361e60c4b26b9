"""One database, and the two ways to use it: a session and a transaction."""

import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Protocol

from kalends.db.address import Address
from kalends.db.borrowed import Borrowed, borrow
from kalends.db.dialect import POSTGRES, SQLITE
from kalends.db.pool import OwnLink, Pool
from kalends.db.session import ClockReader, Session
from kalends.db.wakeups import Wakeups
from kalends.errors import InvalidInput, StoreUnavailable

_PATIENCE_SECONDS = 120.0
# SQLite tracks its file locks per process. A child that inherits an open connection believes that
# it holds locks which it does not, so all must be closed beforehand.
_FORK_WAIT_SECONDS = {"sqlite": 2.0, "postgresql": 0.0}
_TAKE_WRITE_LOCK = "PRAGMA incremental_vacuum(1)"
"""A write to SQLite that changes no data and needs no table."""


class Schema(Protocol):
    def is_current(self, session: Session) -> bool: ...

    def upgrade(self, session: Session) -> None:
        """Bring the schema up to date, inside a transaction."""


class Database:
    silence = 15.0
    """How long a patient transaction waits for a reply before it asks whether one is coming."""

    def __init__(
        self,
        address: Address,
        schema: Schema,
        clock: ClockReader | None = None,
        patience: float = _PATIENCE_SECONDS,
    ) -> None:
        self.address = address
        self.dialect = SQLITE if address.store == "sqlite" else POSTGRES
        self.clock = clock
        self.wakeups = Wakeups()
        self.ambient: Callable[[], object] | None = None
        """Finds a framework's open transaction, which calls without `tx=` then join."""
        self._schema = schema
        self._is_ready = False
        self._identity: object = None
        self._verified: weakref.WeakSet[object] = weakref.WeakSet()
        self.connect = partial(_connect, address, patience)
        self._pool = Pool(self.connect, patience, _FORK_WAIT_SECONDS[address.store])

    def sibling(self, patience: float) -> "Database":
        """The same database through connections of its own, which no one else can use up."""
        other = Database(self.address, self._schema, self.clock, patience)
        other.wakeups, other.silence, other._is_ready = self.wakeups, self.silence, self._is_ready
        return other

    def session(self, tx: object = None) -> AbstractContextManager[Session]:
        """Statements that each stand alone, or that join the caller's transaction."""
        return self._open(tx, atomic=False)

    def transaction(
        self, tx: object = None, *, patient: bool = False
    ) -> AbstractContextManager[Session]:
        """Statements that take effect together or not at all."""
        return self._open(tx, atomic=True, patient=patient)

    def prepare(self) -> None:
        """Create or upgrade the schema, if that has not been seen to."""
        if self._is_ready:
            return
        with self._own(atomic=False) as session:
            is_current = self._schema.is_current(session)
        if not is_current:
            with self._own(atomic=True, patient=True) as session:
                self._schema.upgrade(session)
        self._is_ready = True

    def close(self) -> None:
        self._pool.close()

    def _open(
        self, tx: object, *, atomic: bool, patient: bool = False
    ) -> AbstractContextManager[Session]:
        if tx is None and self.ambient:
            tx = self.ambient()
        if tx is not None:
            return self._borrowed(borrow(tx), atomic=atomic)
        self.prepare()
        return self._own(atomic=atomic, patient=patient)

    def _own(self, *, atomic: bool, patient: bool = False) -> AbstractContextManager[Session]:
        return _Loan(self, self._pool, atomic, patient)

    @contextmanager
    def _borrowed(self, link: Borrowed, *, atomic: bool) -> Iterator[Session]:
        session = Session(link, link.dialect, self.clock)
        if not self.holds(link):
            raise InvalidInput(
                f"tx= is a connection to another database: Kalends' own is {self.address}"
            )
        if self.dialect is SQLITE and not self._is_ready:
            self._prepare_beside(link)
        if atomic:
            with link.atomic():
                yield session
        else:
            yield session
        if session.made_work:
            self.wakeups.send(session)

    def _prepare_beside(self, link: Borrowed) -> None:
        """Prepare a SQLite file whose one write lock the caller may be holding."""
        caller = Session(link, link.dialect, self.clock)
        if caller.value("PRAGMA journal_mode") == "wal" and not self._schema.is_current(caller):
            # In WAL mode a transaction that has read cannot write after another's commit, so an
            # open one does the work itself.
            caller.run(_TAKE_WRITE_LOCK)
        impatient = self.sibling(patience=0.25)
        with suppress(StoreUnavailable):
            impatient.prepare()
            self._is_ready = True
        impatient.close()
        if not self._schema.is_current(caller):
            # The sqlite3 module would commit each change to a table alone.
            with link.savepoint():
                caller.run(_TAKE_WRITE_LOCK)
                self._schema.upgrade(caller)

    def holds(self, link: Borrowed) -> bool:
        """Whether a caller's connection is to this very database."""
        if link.dialect is not self.dialect:
            return False
        session = Session(link, link.dialect, self.clock)
        if self.dialect is SQLITE:
            path: str = session.run("PRAGMA database_list")[0][2]
            return os.path.realpath(path) == os.path.realpath(self.address.location)
        if link.connection not in self._verified:
            if self._identity is None:
                self.prepare()
                with self._own(atomic=False) as own:
                    self._identity = _postgres_identity(own)
            if _postgres_identity(session) != self._identity:
                return False
            self._verified.add(link.connection)
        return True


class _Loan:
    """One use of a pooled link. Not a generator, which would add 2% to a small commit."""

    __slots__ = ("_atomic", "_db", "_link", "_patient", "_pool", "_session")

    def __init__(self, db: Database, pool: Pool, atomic: bool, patient: bool) -> None:
        self._db = db
        self._pool = pool
        self._atomic = atomic
        self._patient = patient

    def __enter__(self) -> Session:
        self._link = link = self._pool.take()
        try:
            self._session = Session(link, self._db.dialect, self._db.clock)
            if self._patient:
                link.begin_patiently(self._db.silence)
            elif self._atomic:
                link.begin()
        except BaseException as error:
            self._undo(error)
            raise
        return self._session

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is not None:
            self._undo(error)
            return
        try:
            if self._atomic:
                self._link.commit()
            if self._session.made_work:
                self._db.wakeups.send(self._session)
        except BaseException as failure:
            self._undo(failure)
            raise
        self._pool.give_back(self._link)

    def _undo(self, error: BaseException) -> None:
        try:
            self._link.rollback()
            if isinstance(error, StoreUnavailable):
                # The others may have gone silent too, and each would take as long to find out.
                self._pool.close()
        finally:
            self._pool.give_back(self._link)


def _connect(address: Address, patience: float) -> OwnLink:
    if address.store == "sqlite":
        from kalends.db.sqlite import SqliteLink

        return SqliteLink(address, patience)
    from kalends.db.postgres import PostgresLink

    return PostgresLink(address, patience)


def _postgres_identity(session: Session) -> object:
    # Asked first, because reading a table that is not there would abort the caller's transaction.
    if not session.value("SELECT to_regclass('kalends_meta') IS NOT NULL"):
        return None
    return session.run("SELECT current_database(), value FROM kalends_meta WHERE name = 'identity'")
