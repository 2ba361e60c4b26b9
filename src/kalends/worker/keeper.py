"""The duty that keeps this worker's leases. It calls none of the application's listeners."""

import logging
import time
from collections.abc import Callable

from kalends.db.session import Session
from kalends.instants import SECOND
from kalends.store import claims
from kalends.store.workers import Vitals
from kalends.worker.attempt import Attempt, Lease
from kalends.worker.dispatcher import Dispatcher
from kalends.worker.presence import Presence

log = logging.getLogger("kalends.worker")

_TICK_SECONDS = 0.5


class Keeper:
    def __init__(
        self, presence: Presence, dispatcher: Dispatcher, looked_at: Callable[[], float]
    ) -> None:
        self._presence = presence
        self._dispatcher = dispatcher
        self._looked_at = looked_at
        self._lease_seconds = presence.core.lease / SECOND
        self._tick = min(_TICK_SECONDS, self._lease_seconds / 6)
        self._next_beat = 0.0

    def turn(self) -> float:
        now = time.monotonic()
        leases = list(self._dispatcher.leases.values())
        if aged := [lease for lease in leases if now - lease.claimed_at >= self._tick]:
            self._tend(aged)
        if now >= self._next_beat or self._presence.has_changed():
            self._beat()
        return max(0, min(self._tick, self._next_beat - time.monotonic()))

    def _tend(self, leases: list[Lease]) -> None:
        started, db = time.monotonic(), self._presence.db
        held = {lease: [a for a in lease.attempts if not a.is_recorded] for lease in leases}
        attempts = [attempt for each in held.values() for attempt in each]
        # Renewed when a third has gone, which leaves two more chances.
        worn = [
            lease for lease in leases if lease.good_until - started < self._lease_seconds * 2 / 3
        ]
        stuck = [a for a in attempts if _is_stuck(a) and not a.is_marked_stuck]
        with db.transaction() if worn or stuck else db.session() as session:
            for lease in worn:
                claims.renew(session, lease.terms, [attempt.run.id for attempt in held[lease]])
            for attempt in stuck:
                claims.mark_stuck(session, attempt.lease.terms.token, attempt.run.id)
            _pass_on_news(session, attempts)
        for lease in worn:
            lease.good_until = started + self._lease_seconds
        for attempt in stuck:
            attempt.is_marked_stuck, self._next_beat = True, 0
            log.error("Run %d (%s) is past its timeout and has not returned", *attempt.run[:2])

    def _beat(self) -> None:
        presence, started = self._presence, time.monotonic()
        running = [a for a in self._dispatcher.held() if a.started and a.ending is None]
        stalled_for = round((started - self._looked_at()) * SECOND)
        stuck = sum(map(_is_stuck, running))
        presence.announce(
            Vitals(presence.id, presence.core.lease, stalled_for, len(running), stuck)
        )
        self._next_beat = started + self._lease_seconds / 3


def _pass_on_news(session: Session, attempts: list[Attempt]) -> None:
    standing = claims.standing(session, [attempt.run.id for attempt in attempts])
    for attempt in attempts:
        token, is_interrupted = standing.get(attempt.run.id, (None, False))
        if attempt.ending is None and token != attempt.lease.terms.token:
            attempt.ask_to_stop("lost lease")
        elif attempt.ending is None and is_interrupted:
            attempt.ask_to_stop("interrupt")


def _is_stuck(attempt: Attempt) -> bool:
    return attempt.ending is None and attempt.is_overdue()
