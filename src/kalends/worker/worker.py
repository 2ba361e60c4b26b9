"""Starting a worker's duties, and stopping them gracefully."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypedDict

from kalends.errors import InvalidInput, StoreError, StoreUnavailable, did_you_mean
from kalends.instants import SECOND, duration
from kalends.limits import check_count
from kalends.operations.core import Core
from kalends.store.outlook import Outlook
from kalends.tasks.task import Task
from kalends.threads import event_loop, in_thread, sleep
from kalends.worker.dispatcher import Dispatcher
from kalends.worker.duty import Bell, Duty
from kalends.worker.keeper import Keeper
from kalends.worker.lookout import Listener, Lookout
from kalends.worker.presence import Presence
from kalends.worker.producer import Producer
from kalends.worker.steward import Steward
from kalends.worker.sweeper import Sweeper

log = logging.getLogger("kalends.worker")

CONCURRENCY = 20
BATCH = 1_000
GRACE_SECONDS = 20.0

_SECONDS_TO_HEED = 1.0
_SECONDS_TO_WIND_UP = 3.0


class WorkerOptions(TypedDict, total=False):
    queues: Collection[str] | None
    """The queues to serve; all by default."""
    concurrency: int | None
    """How many handlers run at once in each queue."""
    batch: int
    """The most runs in one claim."""
    grace: timedelta | float
    """How long handlers get to end when the worker stops."""


class Worker:
    def __init__(
        self,
        core: Core,
        *,
        queues: Collection[str] | None = None,
        concurrency: int | None = None,
        batch: int = BATCH,
        grace: timedelta | float = GRACE_SECONDS,
    ) -> None:
        self._core = core
        self._grace = duration(grace, "grace", least=0) / SECOND
        # Short enough that a stalled connection is replaced before the leases run out.
        db = core.db.sibling(patience=max(2.0, core.lease / SECOND / 2))
        self._presence = presence = Presence(core, db, _checked_queues(core, queues))
        self._lookout = Lookout(presence, lambda: self._producer.reach(), self._on_look)
        self._listener = Listener(db, self._lookout.hint)
        self._producer: Producer = Producer(presence, self._lookout.look_again)
        if concurrency is not None:
            check_count(concurrency, "concurrency", most=100_000)
        self._dispatcher = Dispatcher(
            presence,
            lambda queue: concurrency or core.seats.get(queue, CONCURRENCY),
            check_count(batch, "batch", most=100_000),
            self._lookout.look_again,
        )
        self._keeper = Keeper(presence, self._dispatcher, lambda: self._lookout.looked_at)
        self._steward = Steward(presence)
        self._seeking: list[Duty] = []
        self._finishing: list[Duty] = []
        self._warmed: set[str] = set()

    def start(self) -> None:
        core = self._core
        for prepare in core.on_worker_start:
            prepare()
        try:
            core.db.prepare()
            self._steward.make_round()
        except StoreUnavailable as error:
            log.error("The database is not available; trying until it is: %s", error)
        retry = min(5.0, core.lease / SECOND / 6)
        self._seeking = [
            Duty("lookout", self._lookout.turn, self._lookout.bell, retry),
            Duty("producer", self._producer.turn, self._producer.bell, retry),
            Duty("listener", self._listener.turn, Bell(), retry),
            Duty("sweeper", Sweeper(self._presence).turn, Bell(), retry),
            Duty("steward", self._steward.turn, Bell(), retry),
        ]
        self._finishing = [
            Duty("dispatcher", self._dispatcher.turn, self._dispatcher.bell, retry),
            Duty("keeper", self._keeper.turn, Bell(), retry),
        ]
        core.db.wakeups.listeners.append(self._lookout.hint)
        for duty in (*self._seeking, *self._finishing):
            duty.start()
        log.info("Worker started on %s with %d tasks", core.db.address, len(self._presence.tasks))

    def stop(self, is_hurried: Callable[[], bool] = lambda: False) -> None:
        """Stop claiming, let handlers end within the grace period, and hand back the rest."""
        dispatcher = self._dispatcher
        dispatcher.is_claiming = False
        dispatcher.bell.ring()
        self._producer.stop_asking()
        for duty in self._seeking:
            duty.stop()
        with suppress(ValueError):
            self._presence.db.wakeups.listeners.remove(self._lookout.hint)

        _wait_until(lambda: dispatcher.is_idle() or is_hurried(), self._grace)
        for attempt in dispatcher.held():
            attempt.ask_to_stop("shutdown")
        if not _wait_until(dispatcher.is_idle, _SECONDS_TO_HEED):
            log.warning("Handing back %d runs that did not end in time", len(dispatcher.held()))
            dispatcher.abandon()
            _wait_until(dispatcher.is_idle, _SECONDS_TO_WIND_UP)

        # On a thread, so that a database that does not answer cannot hold up the exit.
        wound_up = threading.Event()
        in_thread(lambda: self._wind_up(wound_up))
        wound_up.wait(_SECONDS_TO_WIND_UP)
        log.info("Worker stopped")

    def _wind_up(self, done: threading.Event) -> None:
        for duty in self._finishing:
            duty.stop()
        for duty in (*self._seeking, *self._finishing):
            duty.join(_SECONDS_TO_WIND_UP)
        with suppress(StoreError):  # Whatever is left lapses with its lease.
            self._producer.give_back()
            self._presence.withdraw()
        self._listener.close()
        self._presence.db.close()
        done.set()

    def _on_look(self, outlook: Outlook) -> None:
        now = outlook.now
        due = {task: at for task, at in outlook.tasks.items() if at <= now}
        self._dispatcher.offer(due, outlook.suspects is not None and outlook.suspects <= now)
        if outlook.schedules is not None and outlook.schedules <= now:
            self._producer.offer()
        for name in outlook.tasks.keys() - due.keys() - self._warmed:
            self._warmed.add(name)
            self._warm_up(self._core.tasks[name])

    def _warm_up(self, task: Task[..., Any]) -> None:
        """Do the slow imports that a task's first run needs, while that run is not yet due."""
        if task.is_async:
            event_loop()
        in_thread(task.signature.prepare)


def _checked_queues(core: Core, queues: Collection[str] | None) -> frozenset[str] | None:
    if queues is None:
        return None
    names = frozenset([queues] if isinstance(queues, str) else queues)
    if not names:
        raise InvalidInput("queues must name at least one queue; leave it out to serve them all")
    known = {task.queue for task in core.tasks.values()}
    for name in sorted(names - known):
        raise InvalidInput(f"no task is in the queue {name!r}{did_you_mean(name, known)}")
    return names


def _wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        sleep(0.005)
    return True
