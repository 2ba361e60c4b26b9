"""Hints that there is new work. They only shorten a worker's sleep: none has to arrive."""

import time
from collections.abc import Callable
from contextlib import suppress

from kalends.db.dialect import POSTGRES
from kalends.db.session import Session
from kalends.errors import StoreError

CHANNEL = "kalends"

QUIET_SECONDS = 0.05
"""NOTIFY serialises commits, so a process sends one in this long at most. A worker that hears
one therefore looks again after this long."""


class Wakeups:
    def __init__(self) -> None:
        self.listeners: list[Callable[[], None]] = []
        """Workers in this process."""
        self._last_sent = 0.0

    def send(self, session: Session) -> None:
        for listener in self.listeners:
            listener()
        if session.dialect is POSTGRES and time.monotonic() - self._last_sent > QUIET_SECONDS:
            self._last_sent = time.monotonic()
            with suppress(StoreError):  # The work is stored; failing now would say it was not.
                session.run(f"NOTIFY {CHANNEL}")
