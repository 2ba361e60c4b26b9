"""Kalends' own connections to PostgreSQL."""

import selectors
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from kalends.db.address import Address
from kalends.db.dialect import ParameterStyle
from kalends.db.session import Row
from kalends.errors import InvalidInput, StoreError, StoreUnavailable, needs_extra

with needs_extra("postgres"):
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
    from psycopg.pq import TransactionStatus

_CONNECT_SECONDS = 10
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"

# Queue tables change faster than their statistics, and a plan made for an empty table reads a
# whole backlog on every claim. Everything is LOCAL, so that nothing leaks through a pooler.
_SETTINGS = """;
    SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off;
    SET LOCAL idle_in_transaction_session_timeout = {0}; SET LOCAL lock_timeout = {0}"""

# A patient transaction has no timeout, so each end must notice by itself that the other's machine
# has gone. The system's default is to wait two hours.
_KEEPALIVES = {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 4}
_PATIENT_SETTINGS = "".join(f"; SET LOCAL tcp_{name} = {n}" for name, n in _KEEPALIVES.items())

_PASSING = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    psycopg.errors.IdleInTransactionSessionTimeout,
    psycopg.errors.ReadOnlySqlTransaction,  # A primary that has just been demoted.
)


class _Connection(psycopg.Connection[Row]):
    """Gives up on a reply that does not come: a stalled proxy passes every TCP keepalive."""

    patience: float | None = None

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        return super().wait(gen, interval, self.patience if timeout is None else timeout)


class PostgresLink:
    style: ParameterStyle = "pyformat"

    def __init__(self, address: Address, patience: float) -> None:
        self._address = address
        self._patience = patience
        try:
            settings: dict[str, Any] = {
                "connect_timeout": max(2, min(_CONNECT_SECONDS, round(patience))),
                "fallback_application_name": "kalends",
                **_KEEPALIVES,
                **conninfo_to_dict(address.location),
                "client_encoding": "utf8",
            }
        except psycopg.Error as error:
            reason = address.redact(str(error))
            raise InvalidInput(f"{address} is not a valid URL: {reason}") from None
        try:
            self.connection = _Connection.connect(autocommit=True, **settings)
        except psycopg.Error as error:
            reason = address.redact(str(error))
            raise StoreUnavailable(f"cannot connect to {address}: {reason}") from None
        self.connection.patience = patience
        self._cursor = self.connection.cursor()
        self._incoming = getattr(selectors, "PollSelector", selectors.SelectSelector)()
        self._incoming.register(self.connection.fileno(), selectors.EVENT_READ)
        # A pooler makes up the process id that it announces. Behind one, the next statement may
        # reach another backend, which knows nothing that this one prepared or listens to.
        self.is_direct = False
        backend = self.run("SELECT pg_backend_pid()", {})[0][0]
        self.is_direct = backend == self.connection.info.backend_pid
        if not self.is_direct:
            self.connection.prepare_threshold = None

    def run(self, sql: str, values: Mapping[str, object]) -> list[Row]:
        # Only inserts are prepared: any other cached plan goes stale as the table grows.
        prepare = self.is_direct and sql.startswith("INSERT")
        try:
            cursor = self._cursor.execute(sql, values, prepare=prepare)
            return [] if cursor.rownumber is None else cursor.fetchall()
        except psycopg.Error as error:
            raise self._explain(error) from error

    def begin(self, *, patient: bool) -> None:
        # The timeouts free the rows of a process that was frozen in mid-transaction.
        settings = _PATIENT_SETTINGS if patient else _SETTINGS.format(round(self._patience * 1000))
        self.run(_BEGIN + settings, {})
        self.connection.patience = None if patient else self._patience

    def commit(self) -> None:
        self.connection.patience = self._patience
        try:
            self.connection.commit()
        except psycopg.Error as error:
            raise self._explain(error) from error

    def rollback(self) -> None:
        self.connection.patience = self._patience
        if self.connection.pgconn.transaction_status == TransactionStatus.ACTIVE:
            self.close()
        with suppress(psycopg.Error):
            self.connection.rollback()

    def is_usable(self) -> bool:
        # An idle connection has nothing to read, unless the server has said goodbye.
        is_idle = self.connection.pgconn.transaction_status == TransactionStatus.IDLE
        return is_idle and not self._incoming.select(0)

    def close(self) -> None:
        self.connection.close()

    def hears_notice(self, seconds: float) -> bool:
        """Wait for a NOTIFY on a channel that this link has listened to."""
        try:
            return bool(list(self.connection.notifies(timeout=seconds, stop_after=1)))
        except psycopg.Error as error:
            raise self._explain(error) from error

    def _explain(self, error: psycopg.Error) -> StoreError:
        is_passing = isinstance(error, _PASSING) or self.connection.closed
        reason = error.diag.message_primary or str(error)
        if self.connection.pgconn.transaction_status == TransactionStatus.ACTIVE:
            reason = f"no reply in {self._patience:g} s ({reason})"
        kind = StoreUnavailable if is_passing else StoreError
        return kind(f"{self._address}: {self._address.redact(reason)}")
