"""Who this worker is, what its code has, and what time the database says it is."""

import os
import socket
import threading
import time
from collections.abc import Collection
from typing import Any

from kalends.db.database import Database
from kalends.db.session import Session
from kalends.instants import Micros
from kalends.operations.core import Core
from kalends.store import workers
from kalends.store.schedules import Reach
from kalends.store.workers import Kind, Vitals
from kalends.tasks.task import Task


def new_token() -> int:
    # 53 bits, so that JSON readers that hold numbers as floats keep it whole.
    return int.from_bytes(os.urandom(7)) >> 3


class Presence:
    def __init__(self, core: Core, db: Database, queues: Collection[str] | None = None) -> None:
        self.core = core
        self.db = db
        self.id = new_token()
        self._queues = queues
        self._announced: object = None
        self._lock = threading.Lock()
        self._clock_offset = time.time_ns() // 1000 - time.monotonic_ns() // 1000

    @property
    def tasks(self) -> dict[str, Task[..., Any]]:
        """Those in this worker's queues, by name and by alias."""
        tasks = self.core.tasks
        if self._queues is None:
            return tasks
        return {name: task for name, task in tasks.items() if task.queue in self._queues}

    def reach(self, without: Collection[str] = ()) -> Reach:
        providers = [key for key in self.core.providers if key not in without]
        return Reach(self.id, providers, list(self.core.entities))

    def now(self) -> Micros:
        """The database's time, carried forward from when it was last read."""
        clock = self.db.clock
        return clock() if clock else self._clock_offset + time.monotonic_ns() // 1000

    def set_time(self, now: Micros) -> None:
        self._clock_offset = now - time.monotonic_ns() // 1000

    def has_changed(self) -> bool:
        return self._announced != self._fingerprint()

    def announce(self, vitals: Vitals | None = None) -> None:
        """Record a sign of life and, if that is news, what this worker has."""
        vitals = vitals or Vitals(self.id, self.core.lease)
        with self._lock:
            fingerprint = self._fingerprint()
            with self.db.transaction() as session:
                if self._announced != fingerprint or not workers.beat(session, vitals):
                    self._register(session, vitals)
            self._announced = fingerprint

    def withdraw(self) -> None:
        with self.db.transaction() as session:
            workers.forget(session, [self.id])
        self._announced = None

    def _register(self, session: Session, vitals: Vitals) -> None:
        core, tasks = self.core, self.tasks
        had: dict[Kind, Collection[str]] = {
            "task": tasks,
            "provider": core.providers,
            "entity": core.entities,
            "declared": core.declared,
        }
        abilities = [(kind, name) for kind, names in had.items() for name in list(names)]
        queues = sorted(self._queues or {task.queue for task in tasks.values()})
        workers.register(session, vitals, socket.gethostname(), os.getpid(), queues, abilities)

    def _fingerprint(self) -> object:
        core = self.core
        return len(core.tasks), len(core.providers), len(core.entities), len(core.declared)
