"""Kalends' own connections to SQLite."""

import os
import random
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress

from kalends.db.address import Address
from kalends.db.dialect import ParameterStyle
from kalends.db.session import Numbering, Row
from kalends.errors import StoreError, StoreUnavailable
from kalends.threads import sleep

_OLDEST_VERSION = (3, 35)  # RETURNING
_WAL_BYTES = 4 * 1024 * 1024
"""SQLite cuts the WAL back to this when it starts afresh, so a longer one needs a checkpoint."""
_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)
_PASSING = (*_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)


class _Gate:
    """Queues this process's writers to one file, so that only one of them polls for its lock."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holder: int | None = None


_gates: dict[str, _Gate] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_gates.clear)


class SqliteLink(Numbering):
    style: ParameterStyle = "named"

    def __init__(self, address: Address, patience: float) -> None:
        if sqlite3.sqlite_version_info < _OLDEST_VERSION:
            raise StoreError(f"SQLite {sqlite3.sqlite_version} is too old: Kalends needs 3.35")
        self._address = address
        self._patience = patience
        self._gate = _gates.setdefault(address.location, _Gate())
        self._wal: int | None = None
        self._close_wal: Callable[[], object] = lambda: None
        self._checkpointer: sqlite3.Connection | None = None
        self._in_transaction = False
        self._changes_seen = 0
        try:
            self.connection = self._open()
            self._cursor = self.connection.cursor()
        except sqlite3.Error as error:
            raise StoreError(
                f"cannot open {address}: {error}; check that its folder exists and is writable"
            ) from error
        try:
            # No automatic checkpoints: see _checkpoint.
            for setting in (
                "journal_mode = WAL",
                "synchronous = FULL",
                "wal_autocheckpoint = 0",
                f"journal_size_limit = {_WAL_BYTES}",
                "cache_size = -16384",
                "temp_store = MEMORY",
            ):
                self._execute(f"PRAGMA {setting}", {})
        except StoreError:
            self.close()
            raise

    @property
    def last_id(self) -> int | None:
        return self._cursor.lastrowid

    def run(self, sql: str, values: Mapping[str, object]) -> list[Row]:
        if self._in_transaction or sql.startswith(("SELECT", "WITH", "PRAGMA", "EXPLAIN")):
            return self._execute(sql, values)
        self._enter_gate()
        try:
            return self._execute(sql, values)
        finally:
            self._leave_gate()

    def begin(self) -> None:
        self._enter_gate()
        self._in_transaction = True
        self._execute("BEGIN IMMEDIATE", {})

    def begin_patiently(self, silence: float) -> None:
        self.begin()

    def commit(self) -> None:
        self._execute("COMMIT", {})
        self._in_transaction = False
        self._leave_gate()

    def rollback(self) -> None:
        with suppress(sqlite3.Error):
            self.connection.rollback()
        if self._in_transaction:
            self._in_transaction = False
            self._leave_gate()

    def is_usable(self) -> bool:
        return not self.connection.in_transaction

    def close(self) -> None:
        self._close_wal()
        if self._checkpointer:
            self._checkpointer.close()
        self.connection.close()

    def _open(self) -> sqlite3.Connection:
        return sqlite3.connect(
            self._address.location, timeout=0, isolation_level=None, check_same_thread=False
        )

    def _execute(self, sql: str, values: Mapping[str, object]) -> list[Row]:
        # SQLite's own busy handler backs off to 100 ms a try, and so starves beside a busy writer.
        started = None
        while True:
            try:
                return self._cursor.execute(sql, values).fetchall()
            except sqlite3.Error as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if code not in _BUSY:
                    kind = StoreUnavailable if code in _PASSING else StoreError
                    raise kind(f"{self._address}: {error}") from error
            started = started or time.monotonic()
            waited = time.monotonic() - started
            if waited > self._patience:
                raise self._held_too_long()
            sleep(random.uniform(0.0002, 0.002 if waited < 2 else 0.02))

    def _enter_gate(self) -> None:
        thread = threading.get_ident()
        if self._gate.holder == thread:
            raise StoreError(
                f"this thread has a transaction open on {self._address}, and a write outside it "
                "would wait for ever: pass that transaction as tx="
            )
        if not self._gate.lock.acquire(timeout=self._patience):
            raise self._held_too_long()
        self._gate.holder = thread

    def _leave_gate(self) -> None:
        gate = self._gate
        try:
            changes = self.connection.total_changes
            if changes != self._changes_seen:
                self._changes_seen = changes
                if self._wal_size() > _WAL_BYTES:
                    self._checkpoint()
        except (sqlite3.Error, OSError):
            pass  # Busy, or a full disk: the next write tries again.
        finally:
            gate.holder = None
            gate.lock.release()

    def _checkpoint(self) -> None:
        """Move the WAL into the file while holding the write lock.

        Before 3.51.3, a checkpoint that races another connection's commit can lose that commit
        (the WAL-reset bug). While the write lock is held there is no commit to race.
        """
        self.connection.execute("BEGIN IMMEDIATE")
        try:
            other = self._checkpointer = self._checkpointer or self._open()
            other.execute("PRAGMA synchronous = FULL")
            other.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        finally:
            self.connection.rollback()

    def _wal_size(self) -> int:
        # Not stat: on Linux, reading a file's times makes the next write and its sync dearer.
        # The file lasts as long as this connection, and SQLite keeps no locks on it.
        if self._wal is None:
            self._wal = os.open(f"{os.path.realpath(self._address.location)}-wal", os.O_RDONLY)
            self._close_wal = weakref.finalize(self, os.close, self._wal)
        return os.lseek(self._wal, 0, os.SEEK_END)

    def _held_too_long(self) -> StoreUnavailable:
        return StoreUnavailable(
            f"another connection has kept {self._address} from being written for "
            f"{self._patience:g} s; if it is your own open transaction, pass it as tx="
        )
