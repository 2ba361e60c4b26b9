"""A loop on a thread of its own, which outlives any failure."""

import logging
import random
import threading
from collections.abc import Callable
from contextvars import copy_context

from kalends.errors import StoreError

log = logging.getLogger("kalends.worker")

_FIRST_RETRY_SECONDS = 0.05


class Bell(threading.Event):
    def ring(self) -> None:
        if not self.is_set():  # Reading is far cheaper than setting, and most rings are repeats.
            self.set()


class Duty:
    def __init__(
        self, name: str, turn: Callable[[], float | None], bell: Bell, longest_retry: float
    ) -> None:
        """`turn` returns how long to sleep, unless the bell rings sooner; None is until it does."""
        self._name = name
        self._turn = turn
        self._bell = bell
        self._longest_retry = longest_retry
        self._stopped = threading.Event()
        self._thread = threading.Thread(
            target=copy_context().run, args=[self._loop], name=f"kalends-{name}", daemon=True
        )

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._bell.set()

    def join(self, seconds: float) -> None:
        if self._thread.is_alive():
            self._thread.join(max(0, seconds))

    def _loop(self) -> None:
        failures = 0
        while True:
            self._bell.clear()
            if self._stopped.is_set():
                return
            try:
                pause = self._turn()
            except Exception as error:
                failures += 1
                self._report(error, failures)
                delay = min(_FIRST_RETRY_SECONDS * 2 ** min(failures, 20), self._longest_retry)
                self._stopped.wait(delay * random.uniform(0.5, 1))
                continue
            if failures:
                log.info("The %s is working again", self._name)
                failures = 0
            if pause != 0:
                self._bell.wait(pause)

    def _report(self, error: Exception, failures: int) -> None:
        if failures & (failures - 1):  # Only the 1st, 2nd, 4th... so that an outage is no flood.
            return
        trace = None if isinstance(error, StoreError) else error
        log.error("The %s failed and will try again: %s", self._name, error, exc_info=trace)
