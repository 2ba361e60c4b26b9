"""Giving up on a reply that will not come. A stalled proxy passes every TCP keepalive."""

from collections.abc import Callable, Generator
from contextlib import suppress
from time import monotonic
from typing import Any, NamedTuple

import psycopg
from psycopg.pq import TransactionStatus

from kalends.db.session import Row
from kalends.instants import Micros

_IN_FLIGHT_SECONDS = 0.5
_AWAITING_REPLY = TransactionStatus.ACTIVE
_IN_MICROS = "CAST(date_part('epoch', {}) * 1e6 AS bigint)"
_BACKEND = "FROM pg_stat_activity WHERE pid = %(pid)s"
_IS_OURS = f"{_IN_MICROS.format('xact_start')} = %(began)s"
# Another role's backend shows only NULLs, and so counts as working.
_IS_WORKING = f"SELECT (wait_event_type = 'Client' OR NOT {_IS_OURS}) IS NOT TRUE {_BACKEND}"
_TERMINATE = f"SELECT pg_terminate_backend(pid) {_BACKEND} AND {_IS_OURS}"

WHERE_AM_I = f"SELECT pg_backend_pid(), {_IN_MICROS.format('now()')}"


class Backend(NamedTuple):
    """A server process in one transaction, as `WHERE_AM_I` names it."""

    pid: int
    began: Micros


class Watch:
    """For statements that may take any time: after a silence, asks the server about them."""

    def __init__(self, silence: float, ask: Callable[[str, dict[str, Any]], list[Row]]) -> None:
        """`ask` runs a statement on a new connection."""
        self.backend: Backend | None = None
        """Unknown during BEGIN, which takes no time."""
        self._silence = silence
        self._ask = ask

    def over(self, steps: Generator[Any, Any, Any], connection: "Connection") -> Any:
        """Pass on psycopg's steps, which it resumes with 0 after each interval with no news."""
        check_at, is_doubted = monotonic() + self._silence, False
        try:
            wanted = next(steps)
            while True:
                if news := (yield wanted):
                    check_at, is_doubted = monotonic() + self._silence, False
                elif monotonic() > check_at:
                    if is_doubted and connection.pgconn.transaction_status == _AWAITING_REPLY:
                        connection.close()
                        self._free_its_locks()
                        raise psycopg.OperationalError("the connection has gone silent")
                    is_doubted = not self._is_server_working()
                    check_at = monotonic() + (_IN_FLIGHT_SECONDS if is_doubted else self._silence)
                wanted = steps.send(news)
        except StopIteration as end:
            return end.value

    def _is_server_working(self) -> bool:
        try:
            if self.backend is None:
                return not self._ask("SELECT 1", {})
            return self._ask(_IS_WORKING, self.backend._asdict()) == [(True,)]
        except psycopg.Error:
            return True  # It cannot be told.

    def _free_its_locks(self) -> None:
        with suppress(psycopg.Error):
            if self.backend:
                self._ask(_TERMINATE, self.backend._asdict())


class Connection(psycopg.Connection[Row]):
    patience: float | None = None
    watch: Watch | None = None

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        if self.watch:
            gen = self.watch.over(gen, self)
        return super().wait(gen, interval, self.patience if timeout is None else timeout)
