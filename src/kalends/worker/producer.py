"""The duty that deals with due schedules."""

import time
from collections.abc import Callable, Sequence
from itertools import groupby

from kalends.errors import StoreUnavailable
from kalends.instants import SECOND
from kalends.operations.producing import Step, announce, commit, failing_step
from kalends.operations.timetables import Timetables
from kalends.store import claims, schedules
from kalends.store.schedules import Reach, Stored
from kalends.worker.askers import Askers
from kalends.worker.duty import Bell
from kalends.worker.plans import Plans
from kalends.worker.presence import Presence

_BATCH = 1_000
_PLANNING_SECONDS = 0.25
"""How long a batch's locks are held for planning. What is left over goes to the next batch."""
_MOST_ENTRIES = 20_000


class Producer:
    """Task schedules on built-in calendars are planned and committed under their row locks.

    The others need a provider's answers, or a transaction of their entity's own. They are set
    aside for a lease, and committed afterwards if their version is unchanged.
    """

    def __init__(self, presence: Presence, look_again: Callable[[bool], None] | None) -> None:
        """Without `look_again` there is no worker around it, and providers are asked in line."""
        self.bell = Bell()
        self._presence = presence
        self._core = presence.core
        self._db = presence.db
        self._look_again = look_again
        self._askers = Askers(self.bell.ring)
        self._is_due = False
        self._renewed_at = 0.0

    def reach(self) -> Reach:
        return self._presence.reach(without=self._askers.swamped())

    def offer(self) -> None:
        self._is_due = True
        self.bell.ring()

    def turn(self) -> float | None:
        assert self._look_again is not None
        askers = self._askers
        if steps := list(askers.planned.copy()):
            self._commit_apart(steps)
            for step in steps:
                askers.planned.popleft()
                del askers.in_hand[step.row.id, step.row.version]
            self._look_again(True)
        renewal = self._core.lease / SECOND / 3
        if time.monotonic() - self._renewed_at > renewal:
            self._set_aside(self._core.lease)
        if self._is_due:
            self._is_due = False
            try:
                found = self.produce()
            except Exception:
                self._is_due = True
                raise
            if found == _BATCH:
                self.offer()
            self._look_again(found > 0)
        return renewal if askers.in_hand else None

    def produce(self) -> int:
        """Deal with one batch, and return how many schedules were due."""
        steps: list[Step] = []
        try:
            with self._db.transaction() as session:
                rows = schedules.lock_due(session, self.reach(), _BATCH)
                if not rows:
                    return 0
                now = session.now()
                unfinished = claims.unfinished(session, [row.id for row in rows])
                plans = Plans(self._core, Timetables(self._core, session, rows), unfinished, now)
                steps = _planned(plans, [row for row in rows if not (row.provider or row.entity)])
                aside = [row for row in rows if row.provider or row.entity]
                until = now + self._core.lease
                schedules.advance(
                    session,
                    [row.progress._replace(wake_at=until, held_since=None) for row in aside],
                )
                committed = commit(session, steps, now)
        except Exception as error:
            if isinstance(error, StoreUnavailable) or not steps:
                raise
            self._commit_apart(steps)
            return len(rows)
        self._announce(committed)
        self._deal_with([row._replace(version=row.version + 1) for row in aside], plans)
        return len(rows)

    def stop_asking(self) -> None:
        self._askers.stop.set()

    def give_back(self) -> None:
        """Let other workers have the schedules that were still waiting for a provider."""
        self._set_aside(0)

    def _deal_with(self, rows: list[Stored], plans: Plans) -> None:
        for name in {row.entity for row in rows if row.entity}:
            maker = self._core.entities.get(name)
            if maker is None or maker.is_gone(self._db):
                plans.gone.add(name)
        steps = []
        for row in rows:
            if row.provider and self._look_again:
                self._askers.submit(row, plans)
            else:
                steps.append(plans.step(row))
        self._commit_apart(steps)

    def _commit_apart(self, steps: Sequence[Step]) -> None:
        for _, group in groupby(sorted(steps, key=_entity_to_write), _entity_to_write):
            self._commit_or_split(list(group))

    def _commit_or_split(self, steps: list[Step]) -> None:
        """Commit together what can be, and count a failure against only the schedule at fault."""
        maker = self._core.entities.get(_entity_to_write(steps[0]))
        try:
            with maker.transaction(self._db, None) if maker else self._db.transaction() as session:
                committed = commit(session, steps, session.now(), maker)
        except StoreUnavailable:
            raise
        except Exception as error:
            if len(steps) > 1:
                self._commit_or_split(steps[: len(steps) // 2])
                self._commit_or_split(steps[len(steps) // 2 :])
                return
            with self._db.transaction() as session:
                now = session.now()
                committed = commit(session, [failing_step(steps[0].row, error, now)], now)
        self._announce(committed)

    def _set_aside(self, length: int) -> None:
        self._renewed_at = time.monotonic()
        if rows := list(self._askers.in_hand.values()):
            with self._db.transaction() as session:
                schedules.set_aside(session, rows, length)

    def _announce(self, steps: Sequence[Step]) -> None:
        listeners = self._core.listeners
        listeners.tell(announce(steps, every_entry=bool(listeners)))


def _planned(plans: Plans, rows: list[Stored]) -> list[Step]:
    deadline = time.monotonic() + _PLANNING_SECONDS
    steps, entries = [], 0
    for row in rows:
        steps.append(step := plans.step(row))
        entries += len(step.entries)
        if entries > _MOST_ENTRIES or time.monotonic() > deadline:
            break
    return steps


def _entity_to_write(step: Step) -> str:
    """The entity in which a step makes rows; "" if it makes none."""
    makes_rows = step.progress.runs_created > step.row.runs_created
    return (step.row.entity or "") if makes_rows else ""
