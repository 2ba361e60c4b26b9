"""The project's database, wherever its settings point at this moment."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from django.core.management.color import no_style
from django.db import connections, transaction

from kalends.contrib.django.address import IN_MEMORY, address_of
from kalends.contrib.django.connections import TestConnection, is_under_test
from kalends.db.borrowed import Borrowed, borrow
from kalends.db.database import Database, Schema
from kalends.db.session import Session
from kalends.errors import InvalidInput, StoreError
from kalends.store.migrations import Migrations
from kalends.threads import callers_loop

_LOCATING = ("NAME", "HOST", "PORT", "USER", "PASSWORD")


class ProjectDatabase(Database):
    """Joins `transaction.atomic()`, and outside it uses connections of its own.

    A test runner changes the settings in place and tells no one, so each use looks at them.
    """

    def __init__(self, alias: str, schema: Schema) -> None:
        if alias not in connections:
            raise InvalidInput(f"DATABASES has no entry {alias!r}")
        connection = connections[alias]
        super().__init__(address_of(connection), schema)
        self.alias = alias
        self.test = TestConnection(connection)
        self.ambient = self._joined
        self._settings = connection.settings_dict
        self._place = self._current_place()
        self._may_be_undone = False
        """Whether the schema was made in a caller's transaction, which could yet roll back."""
        self._moving = threading.Lock()
        self._async_callers = threading.RLock()
        if self.address.store == "sqlite":
            # A deferred transaction that reads and then writes fails at once with "database is
            # locked" if a worker has written in between.
            self._settings["OPTIONS"].setdefault("transaction_mode", "IMMEDIATE")

    def migrate(self) -> None:
        """Create or upgrade the schema through Django's connection, whatever MIGRATE says."""
        self._follow_settings()
        self._upgrade(borrow(connections[self.alias]), Migrations())

    def flush(self) -> None:
        """Empty the tables, as Django does with those of its models."""
        connection = connections[self.alias]
        tables = connection.introspection.table_names()
        ours = [name for name in tables if name.startswith("kalends_") and name != "kalends_meta"]
        connection.ops.execute_sql_flush(connection.ops.sql_flush(no_style(), ours))

    def prepare(self) -> None:
        self._follow_settings()
        if self._joined() is None:
            super().prepare()
        else:
            with self.session():
                pass

    def sibling(self, patience: float) -> Database:
        self._follow_settings()
        if self.address == IN_MEMORY or self.test.is_in_test_case():
            raise StoreError(
                "a worker's own connections cannot see an in-memory database, or into a TestCase: "
                "call app.settle(), or use a TransactionTestCase on a file or a server"
            )
        return super().sibling(patience)

    @contextmanager
    def _open(self, tx: object, **how: Any) -> Iterator[Session]:
        self._follow_settings()
        # Calls that one test awaits together would mix their savepoints on its connection.
        takes_turns = callers_loop.get() is not None and self.test.is_in_test_case()
        with (
            self._async_callers if takes_turns else nullcontext(),
            self.test.lent(),
            super()._open(tx, **how) as session,
        ):
            yield session

    @contextmanager
    def _own(self, **how: Any) -> Iterator[Session]:
        try:
            with super()._own(**how) as session:
                yield session
        finally:
            if is_under_test():  # An idle connection would keep the database from being dropped.
                self.close()

    def _joined(self) -> object:
        connection = connections[self.alias]
        is_in_transaction = connection.in_atomic_block or (
            connection.connection is not None and not connection.autocommit
        )
        # A test that has no test database would reach the real one, but for Django's own guard.
        is_test = is_under_test() and threading.current_thread() is threading.main_thread()
        return connection if is_in_transaction or is_test or self.address == IN_MEMORY else None

    def holds(self, link: Borrowed) -> bool:
        if not self._is_the_projects(link):
            return super().holds(link)
        if not self._is_ready:
            link.visit(lambda link: self._upgrade(link, self._schema))
        return True

    def _prepare_beside(self, link: Borrowed) -> None:
        if not self._is_the_projects(link):
            super()._prepare_beside(link)

    def _is_the_projects(self, link: Any) -> bool:
        return getattr(link.connection, "alias", None) == self.alias

    def _upgrade(self, link: Borrowed, schema: Schema) -> None:
        session = Session(link, self.dialect, self.clock)
        if not schema.is_current(session):
            self._may_be_undone |= not link.commits_each_statement()
            with transaction.atomic(self.alias):
                schema.upgrade(session)
        self._is_ready = not self._may_be_undone or link.commits_each_statement()

    def _current_place(self) -> list[object]:
        return [self._settings[name] for name in _LOCATING]

    def _follow_settings(self) -> None:
        if self._place == self._current_place():
            return
        with self._moving:
            if self._place != (place := self._current_place()):
                self.close()
                wakeups = self.wakeups
                super().__init__(address_of(connections[self.alias]), self._schema, self.clock)
                self.wakeups, self.ambient, self._place = wakeups, self._joined, place
