"""The duty that records ended attempts and claims more."""

import time
from collections import Counter, deque
from collections.abc import Callable
from typing import NamedTuple

from kalends.db.dialect import POSTGRES
from kalends.db.session import Session
from kalends.instants import Micros
from kalends.model.claimed import HANDED_BACK, Claimed
from kalends.store import claims
from kalends.threads import sleep
from kalends.worker.appetite import QUICK_SECONDS, Appetite
from kalends.worker.attempt import Attempt, Lease
from kalends.worker.crew import Crew
from kalends.worker.duty import Bell
from kalends.worker.presence import Presence
from kalends.worker.recording import record, record_aside, report

_LONGEST_WAIT_SECONDS = 0.25
"""A claimed run that has not started by then is handed back, for a worker that is free."""
_GATHER_SECONDS = 0.004
_MOST_SUSPECTS = 20
_LARGE_BATCH = 200


class _Queue(NamedTuple):
    crew: Crew
    appetite: Appetite


class _Order(NamedTuple):
    quotas: dict[str, int]
    most: int


class Dispatcher:
    def __init__(
        self,
        presence: Presence,
        seats_in: Callable[[str], int],
        batch: int,
        look_again: Callable[[bool], None],
    ) -> None:
        """`look_again` is called when nothing more is due, with whether anything was claimed."""
        self.bell = Bell()
        self.leases: dict[int, Lease] = {}
        self.is_claiming = True
        self._presence = presence
        self._seats_in = seats_in
        self._batch = batch
        self._look_again = look_again
        self._queues: dict[str, _Queue] = {}
        self._offers: deque[tuple[dict[str, Micros], bool]] = deque(maxlen=1)
        self._due: dict[str, Micros] = {}
        self._is_exchanging = False
        self._is_suspect_due = False
        self._suspects: set[Attempt] = set()
        self._ended: deque[Attempt] = deque()
        self._unrecorded: list[Attempt] = []

    def offer(self, due: dict[str, Micros], is_suspect_due: bool) -> None:
        """Hear, on any thread, which tasks have runs due, and since when."""
        self._offers.append((due, is_suspect_due))
        if due or is_suspect_due:
            self.bell.ring()

    def held(self) -> list[Attempt]:
        leases = list(self.leases.values())
        return [each for lease in leases for each in lease.attempts if not each.is_recorded]

    def is_idle(self) -> bool:
        return not (self._is_exchanging or self.leases)

    def abandon(self) -> None:
        """Hand back what is still running. Whatever those handlers do next is not recorded."""
        for attempt in self.held():
            if attempt.ending is None:
                given_up = Attempt(attempt.run, attempt.task, attempt.lease)
                attempt.is_recorded, given_up.ending = True, HANDED_BACK
                self._on_ended(given_up)

    def turn(self) -> float | None:
        started = time.monotonic()
        if self._offers:
            self._due, self._is_suspect_due = self._offers.pop()
        self._gather(started)
        self._is_exchanging = True
        try:
            orders = self._orders(started) if self.is_claiming else []
            if self._unrecorded or orders or self._suspect_tasks():
                self._exchange(orders)
        finally:
            self._is_exchanging = False
        if not any(queue.crew.waiting for queue in self._queues.values()):
            return None
        # The crews have work in hand, so let endings pile up into a batch worth writing.
        sleep(started + _GATHER_SECONDS - time.monotonic())
        return _LONGEST_WAIT_SECONDS / 2

    def _on_ended(self, attempt: Attempt) -> None:
        self._ended.append(attempt)
        self.bell.ring()

    def _gather(self, now: float) -> None:
        ended = [self._ended.popleft() for _ in range(len(self._ended))]
        ended = [attempt for attempt in ended if not attempt.is_recorded]
        cutoff = now - _LONGEST_WAIT_SECONDS if self.is_claiming else float("inf")
        for name, (crew, appetite) in self._queues.items():
            for attempt in crew.take_back(cutoff):
                attempt.ending = HANDED_BACK
                ended.append(attempt)
            if own := [attempt for attempt in ended if attempt.task.queue == name]:
                appetite.held -= Counter([attempt.run.task for attempt in own])
                if quick := [a.run.task for a in own if a.started and a.seconds < QUICK_SECONDS]:
                    appetite.note_quick_endings(quick, now)
        self._unrecorded += ended
        # Not before their endings are about to be written, or the next suspect's crash would
        # count against them too.
        if self._suspects:
            self._suspects.difference_update(ended)

    def _orders(self, now: float) -> list[_Order]:
        by_queue: dict[str, dict[str, Micros]] = {}
        for task, since in self._due.items():
            by_queue.setdefault(self._presence.core.tasks[task].queue, {})[task] = since
        orders = (
            _Order(*self._queue(name).appetite.order(due, now)) for name, due in by_queue.items()
        )
        return [order for order in orders if order.quotas]

    def _suspect_tasks(self) -> list[str]:
        """The tasks of which a suspect may be claimed now."""
        if not self._is_suspect_due or self._suspects or not self.is_claiming:
            return []
        tasks = self._presence.tasks.items()
        return [name for name, task in tasks if self._queue(task.queue).appetite.has_seat()]

    def _exchange(self, orders: list[_Order]) -> None:
        presence, ended = self._presence, self._unrecorded
        lease, suspect_tasks = Lease(presence), self._suspect_tasks()
        # A large batch keeps a server's core busy, so it is recorded beside the claim.
        is_large = presence.db.dialect is POSTGRES and len(ended) >= _LARGE_BATCH
        aside = record_aside(presence.db, ended) if is_large and not suspect_tasks else None
        try:
            with presence.db.transaction() as session:
                lost = set() if aside else record(session, ended)
                suspects = self._claim_suspects(session, lease, suspect_tasks)
                batches = [claims.claim(session, lease.terms, *order) for order in orders]
            # Its runs' wait starts now, or all that a slow database gave would be handed back.
            lease.claimed_at = time.monotonic()
            self._start(lease, suspects, batches)
        finally:
            if aside:
                self._let_go(ended, aside.result())
        if not aside:
            self._let_go(ended, lost)
        drained = [self._note_claimed(*pair) for pair in zip(orders, batches, strict=True)]
        if any(drained) or (suspect_tasks and not suspects):
            self._look_again(any(batches))
        if self._due and any(batches):
            self.bell.ring()  # There may be room for more than one batch.

    def _let_go(self, recorded: list[Attempt], lost: set[Attempt]) -> None:
        self._unrecorded = []
        for attempt in recorded:
            attempt.is_recorded = True
        for closed, count in Counter([attempt.lease for attempt in recorded]).items():
            closed.open -= count
            if closed.open <= 0:
                self.leases.pop(closed.terms.token, None)
                closed.attempts = []
        report(self._presence.core, recorded, lost)

    def _claim_suspects(self, session: Session, lease: Lease, tasks: list[str]) -> list[Claimed]:
        if not tasks:
            return []
        most = min(_MOST_SUSPECTS, self._batch)
        suspects = claims.claim_suspects(session, lease.terms, tasks, most)
        self._is_suspect_due = bool(suspects)
        return suspects

    def _start(self, lease: Lease, suspects: list[Claimed], batches: list[list[Claimed]]) -> None:
        taken = lease.take(suspects)
        self._suspects.update(taken)
        # Suspects go singly, as they may be of any queue.
        for attempts in filter(None, [*([each] for each in taken), *map(lease.take, batches)]):
            self.leases[lease.terms.token] = lease
            crew, appetite = self._queue(attempts[0].task.queue)
            appetite.held.update([attempt.run.task for attempt in attempts])
            crew.submit(attempts)

    def _note_claimed(self, order: _Order, batch: list[Claimed]) -> bool:
        """Note what is still due, and return whether any task has run out."""
        claimed = Counter([run.task for run in batch])
        self._due.update({run.task: run.due_at for run in batch})
        if len(batch) == order.most:
            return False
        spent = [task for task, quota in order.quotas.items() if claimed[task] < quota]
        for task in spent:
            del self._due[task]
        return bool(spent)

    def _queue(self, name: str) -> _Queue:
        if name not in self._queues:
            seats = self._seats_in(name)
            self._queues[name] = _Queue(Crew(seats, self._on_ended), Appetite(seats, self._batch))
        return self._queues[name]
