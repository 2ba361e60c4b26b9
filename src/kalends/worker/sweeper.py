"""The duty that takes back runs whose lease has lapsed, and ends those that have expired."""

import logging

from kalends.instants import SECOND, Micros
from kalends.model.runs import State
from kalends.store import claims, schedules
from kalends.worker.presence import Presence
from kalends.worker.recording import report_unclaimed

log = logging.getLogger("kalends.worker")

_MOST_EXPIRED = 1_000
_MARGIN_SECONDS = 0.02


class Sweeper:
    def __init__(self, presence: Presence) -> None:
        self._presence = presence
        self._swept_at: Micros | None = None

    def turn(self) -> float:
        core = self._presence.core
        with self._presence.db.transaction() as session:
            now = session.now()
            # After an outage or a jump of the clock every lease looks lapsed. Their holders, who
            # were cut off too, get one round in which to renew.
            is_steady = self._swept_at is None or now - self._swept_at < core.lease * 2 / 3
            requeued, failed = claims.take_back_lapsed(session) if is_steady else (0, [])
            expired = claims.expire(session, _MOST_EXPIRED)
            schedules.wake_held(session, [run.schedule_id for run in (*failed, *expired)])
            again = now if len(expired) == _MOST_EXPIRED else claims.next_lapse(session)
        self._swept_at = now
        if requeued:
            log.warning("%d runs lost their worker and will start again", requeued)
        report_unclaimed(core, failed, State.FAILED)
        report_unclaimed(core, expired, State.EXPIRED)
        pause = core.lease / SECOND / 3
        if again is None or not is_steady:
            return pause
        return min(pause, max(0, again - now) / SECOND + _MARGIN_SECONDS)
