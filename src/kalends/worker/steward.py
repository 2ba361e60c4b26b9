"""The duty that looks after what changes slowly: declarations, statuses, zones and retention."""

import time
from collections.abc import Iterator
from itertools import chain

from kalends.calendars import zone_rules_version
from kalends.instants import SECOND
from kalends.model.schedule import Schedule
from kalends.operations.census import take_census
from kalends.operations.declaring import store_declared
from kalends.operations.producing import announce
from kalends.operations.pruning import prune
from kalends.store import meta, schedules
from kalends.worker.presence import Presence

_PRUNE_SECONDS = 60
_REST_SECONDS = 0.02
_DONE = object()


class Steward:
    def __init__(self, presence: Presence) -> None:
        self._presence = presence
        self._core = presence.core
        self._declared: dict[str, Schedule] = {}
        self._stored_once: set[str] = set()
        self._is_first_round = True
        self._next_round = 0.0
        self._next_pruning = time.monotonic() + 1  # Not in the way of the first runs.
        self._pruning: Iterator[None] | None = None

    def turn(self) -> float:
        now = time.monotonic()
        if now >= self._next_round or len(self._declared) != len(self._core.declared):
            self.make_round()
        if self._pruning is None and now >= self._next_pruning:
            self._pruning = self.prune()
        if self._pruning is not None:
            pruning, self._pruning = self._pruning, None
            if next(pruning, _DONE) is not _DONE:
                self._pruning = pruning
                return _REST_SECONDS
            self._next_pruning = now + min(_PRUNE_SECONDS, 2 * self._core.lease / SECOND)
        return 0.5

    def make_round(self) -> None:
        if self._presence.has_changed():
            self._presence.announce()
        if self._is_first_round:
            self._follow_zone_rules()
            with self._core.db.session() as session:
                schedules.restart_orphans_hour(session, self._presence.id)
            self._is_first_round = False
        self._declare()
        has_more = True
        while has_more:
            with self._presence.db.transaction() as session:
                failures, has_more = take_census(session)
            self._core.listeners.tell(announce(failures, every_entry=False))
        self._next_round = time.monotonic() + self._core.lease / SECOND / 3

    def prune(self) -> Iterator[None]:
        core, db = self._core, self._presence.db
        return chain(prune(db, core.retention), *(chore(db) for chore in core.chores))

    def _declare(self) -> None:
        declared = self._core.declared
        wanted = dict(declared)
        if self._stored_once:
            # A newer worker may have replaced some, which are due back once it has gone.
            with self._presence.db.session() as session:
                for digest in schedules.declared_among(session, list(self._stored_once)):
                    del wanted[digest]
        if wanted:
            self._stored_once |= store_declared(self._core, wanted, self._stored_once)
        self._declared = declared

    def _follow_zone_rules(self) -> None:
        ours = zone_rules_version()
        with self._presence.db.session() as session:
            is_news = (meta.read(session, meta.ZONE_RULES) or "") < ours
        if is_news:
            with self._presence.db.transaction(patient=True) as session:
                schedules.wake_zoned(session)
                meta.write(session, meta.ZONE_RULES, ours)
