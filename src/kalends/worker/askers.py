"""Planning providers' schedules off to the side, each provider on threads of its own."""

import threading
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial

from kalends.operations.producing import Step
from kalends.store.schedules import Stored
from kalends.tasks.providers import Stopping
from kalends.threads import in_thread
from kalends.worker.plans import Plans

_THREADS_PER_PROVIDER = 16
_MOST_IN_HAND = 500


class Askers:
    def __init__(self, on_planned: Callable[[], None]) -> None:
        self.in_hand: dict[tuple[int, int], Stored] = {}
        """By id and version, from when a row is taken until its step has been committed."""
        self.planned: deque[Step] = deque()
        self.stop = threading.Event()
        self._on_planned = on_planned
        self._lock = threading.Lock()
        self._waiting: dict[str, deque[tuple[Stored, Plans]]] = {}
        self._threads: Counter[str] = Counter()

    def swamped(self) -> list[str]:
        """The providers whose schedules are better left to other workers for now."""
        return [key for key, rows in list(self._waiting.items()) if len(rows) >= _MOST_IN_HAND]

    def submit(self, row: Stored, plans: Plans) -> None:
        key = row.provider or ""
        self.in_hand[row.id, row.version] = row
        with self._lock:
            self._waiting.setdefault(key, deque()).append((row, plans))
            if self._threads[key] < _THREADS_PER_PROVIDER:
                self._threads[key] += 1
                in_thread(partial(copy_context().run, self._work, key))

    def _work(self, key: str) -> None:
        while True:
            with self._lock:
                if not self._waiting[key] or self.stop.is_set():
                    self._threads[key] -= 1
                    return
                row, plans = self._waiting[key].popleft()
            with suppress(Stopping):
                self.planned.append(plans.step(row, self.stop))
                self._on_planned()
