"""Turning a batch of due schedules into steps, so that one bad schedule holds up no other."""

import threading
from collections.abc import Mapping

from kalends.errors import KalendsError
from kalends.instants import Micros, to_datetime
from kalends.limits import storable
from kalends.model.events import ProviderFailed
from kalends.model.records import Outcome
from kalends.operations.core import Core
from kalends.operations.lookup import UNREADABLE
from kalends.operations.producing import Step, failing_step, step_for
from kalends.operations.timetables import Timetables
from kalends.planning.asking import plan_by_asking
from kalends.planning.ledger import Ledger
from kalends.planning.planner import Plan, Work, plan
from kalends.planning.timetable import Timetable, read_timing
from kalends.store.schedules import Stored
from kalends.tasks.providers import Stopping


class Plans:
    def __init__(
        self, core: Core, timetables: Timetables, unfinished: Mapping[int, int], now: Micros
    ) -> None:
        self.gone: set[str] = set()
        """Entities that cannot take a row."""
        self._core = core
        self._timetables = timetables
        self._unfinished = unfinished
        self._now = now
        self._made: dict[tuple[Timetable, Ledger, Work], Plan] = {}

    def step(self, row: Stored, stop: threading.Event | None = None) -> Step:
        """What to write for a schedule. One that has a provider may take long."""
        try:
            read_timing(row.timing)
            ledger = row.ledger
        except UNREADABLE as error:
            return failing_step(row, error, self._now, for_good=True)
        try:
            return self._asked(row, ledger, stop) if row.provider else self._computed(row, ledger)
        except Stopping:
            raise
        except Exception as error:
            return failing_step(row, error, self._now)

    def _computed(self, row: Stored, ledger: Ledger) -> Step:
        timetable = self._timetables.of(row)
        # The planner is pure, so schedules in the same position share one plan.
        position = (timetable, ledger, self._work(row, timetable))
        made = self._made.get(position)
        if made is None:
            made = self._made[position] = plan(timetable, ledger, self._now, position[2])
        return self._step_for(row, timetable, made)

    def _asked(self, row: Stored, ledger: Ledger, stop: threading.Event | None) -> Step:
        timetables, timetable = self._timetables, self._timetables.without_asking(row)
        made, failure = plan_by_asking(
            timetable.timing,
            timetables.lists_of(row),
            ledger,
            self._now,
            self._work(row, timetable),
            timetables.question(row, stop),
            self._core.provider_backoff,
        )
        step = self._step_for(row, timetable, made)
        return _with_failure(step, made.ledger, failure) if failure else step

    def _work(self, row: Stored, timetable: Timetable) -> Work:
        if row.entity in self.gone:
            return Work(None, None)
        created = 0 if timetable.timing.max_runs is None else row.runs_created
        if row.entity and not self._core.entities[row.entity].starts_work:
            return Work(created, None)
        return Work(created, self._unfinished.get(row.id, 0))

    def _step_for(self, row: Stored, timetable: Timetable, made: Plan) -> Step:
        if row.entity not in self.gone:
            return step_for(row, timetable, made, self._now)
        note = f"The entity {row.entity} is gone: its table was dropped, or no worker has it."
        entries = tuple(
            entry._replace(outcome=Outcome.UNKNOWN_TARGET, note=note)
            if entry.outcome is Outcome.PRODUCED
            else entry
            for entry in made.entries
        )
        step = step_for(row, timetable, made._replace(entries=entries), self._now)
        return step._replace(progress=step.progress._replace(note=step.progress.note or note))


def _with_failure(step: Step, ledger: Ledger, error: KalendsError) -> Step:
    if ledger.outage is None:  # The slot that it had named was the schedule's last.
        return step
    row, failures, retry_at = step.row, ledger.outage.failures, to_datetime(ledger.outage.retry_at)
    note = storable(
        f"Failure {failures} in a row: {error}. "
        f"It will be asked again at {retry_at.isoformat(timespec='seconds')}."
    )
    event = ProviderFailed(row.key, row.tenant, note, row.provider or "", failures, retry_at, error)
    return step._replace(progress=step.progress._replace(note=note), notices=(*step.notices, event))
