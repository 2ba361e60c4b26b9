"""Kalends' own connections to PostgreSQL."""

import selectors
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from kalends.db.address import Address
from kalends.db.dialect import ParameterStyle
from kalends.db.session import Row
from kalends.errors import InvalidInput, StoreError, StoreUnavailable, needs_extra

with needs_extra("postgres"):
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
    from psycopg.pq import TransactionStatus

    from kalends.db.postgres_waiting import WHERE_AM_I, Backend, Connection, Watch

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


class PostgresLink:
    style: ParameterStyle = "pyformat"

    def __init__(self, address: Address, patience: float) -> None:
        self._address = address
        self._patience = patience
        try:
            self._settings: dict[str, Any] = {
                "connect_timeout": _connect_seconds(patience),
                "fallback_application_name": "kalends",
                **_KEEPALIVES,
                **conninfo_to_dict(address.location),
                "client_encoding": "utf8",
            }
        except psycopg.Error as error:
            reason = address.redact(str(error))
            raise InvalidInput(f"{address} is not a valid URL: {reason}") from None
        try:
            self.connection = Connection.connect(autocommit=True, **self._settings)
        except psycopg.Error as error:
            reason = address.redact(str(error))
            raise StoreUnavailable(f"cannot connect to {address}: {reason}") from None
        self.connection.patience = patience
        # The URL may name several.
        info = self.connection.info
        self._same_server: dict[str, Any] = {
            "host": info.host,
            "hostaddr": info.hostaddr,
            "port": info.port,
        }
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

    def begin(self) -> None:
        # The timeouts free the rows of a process that was frozen in mid-transaction.
        self.run(_BEGIN + _SETTINGS.format(round(self._patience * 1000)), {})

    def begin_patiently(self, silence: float) -> None:
        watch = self.connection.watch = Watch(silence, partial(self._ask_anew, silence))
        self.run(f"{_BEGIN}{_PATIENT_SETTINGS}; {WHERE_AM_I}", {})
        watch.backend = Backend(*self._cursor.set_result(-1).fetchall()[0])
        self.connection.patience = None

    def commit(self) -> None:
        self.connection.patience = self._patience
        try:
            self.connection.commit()
        except psycopg.Error as error:
            raise self._explain(error) from error
        self.connection.watch = None

    def rollback(self) -> None:
        self.connection.patience = self._patience
        if self.connection.pgconn.transaction_status == TransactionStatus.ACTIVE:
            self.close()
        with suppress(psycopg.Error):
            self.connection.rollback()
        self.connection.watch = None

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

    def _ask_anew(self, patience: float, sql: str, values: Mapping[str, object]) -> list[Row]:
        settings = self._settings | self._same_server
        settings["connect_timeout"] = _connect_seconds(patience)
        with Connection.connect(autocommit=True, **settings) as other:
            other.patience = max(2.0, patience)
            return other.execute(sql, values).fetchall()

    def _explain(self, error: psycopg.Error) -> StoreError:
        is_passing = isinstance(error, _PASSING) or self.connection.closed
        reason = error.diag.message_primary or str(error)
        if self.connection.pgconn.transaction_status == TransactionStatus.ACTIVE:
            reason = f"no reply in {self._patience:g} s ({reason})"
        kind = StoreUnavailable if is_passing else StoreError
        return kind(f"{self._address}: {self._address.redact(reason)}")


def _connect_seconds(patience: float) -> int:
    return max(2, min(_CONNECT_SECONDS, round(patience)))
