"""A schedule's slots through all of its edits: each instant is judged by the timing it had."""

from collections.abc import Iterator

from kalends.calendars import Provider, find_zone
from kalends.db.session import Session
from kalends.instants import EARLIEST, LATEST, Micros
from kalends.model.records import Status
from kalends.operations.core import Core
from kalends.operations.timetables import Timetables, list_names
from kalends.planning import edits
from kalends.planning.ledger import Span
from kalends.planning.timetable import Timetable, read_timing
from kalends.store import changes, meta
from kalends.store.schedules import Stored


class Past:
    def __init__(self, core: Core, session: Session, row: Stored) -> None:
        self.row = row
        self.now = session.now()
        self.zone = find_zone(read_timing(row.timing).zone)
        self._eras: list[tuple[Stored, Span]] = []
        after = EARLIEST
        for timing, until, resumes in changes.former_timings(session, row.tenant, row.key, row.id):
            self._eras.append((_as_it_was(row, timing), Span(after, until)))
            after = max(until, resumes)
        self._eras.append((row, Span(after, LATEST)))
        self._timetables = Timetables(core, session, (era for era, _ in self._eras))
        self._pruned_before = int(meta.read(session, meta.LOG_PRUNED_BEFORE) or EARLIEST)

    @property
    def born(self) -> Micros:
        """The instant after which the schedule has owed slots."""
        first = self._timetables.without_asking(self._eras[0][0])
        return edits.opening(first, self.row.created_at).cursor

    @property
    def dealt_through(self) -> Micros:
        """No past slot up to here is still ahead of the cursor."""
        row = self.row
        is_level = row.status != Status.RETIRED and (row.next_at or 0) > self.now
        return self.now if is_level else min(row.cursor, self.now)

    def is_pruned(self, instant: Micros) -> bool:
        return max(instant, self.row.created_at) < self._pruned_before

    def timetable_at(self, instant: Micros) -> Timetable | None:
        """None just after an edit, for as long as the edit left its period no further slot."""
        for era, span in self._eras:
            if span.after < instant <= span.through:
                return self._timetables.of(era)
        return None

    def slots(self, after: Micros, through: Micros) -> Iterator[Micros]:
        for era, span in self._eras:
            part = Span(max(after, span.after), min(through, span.through))
            if part.after < part.through:
                yield from self._timetables.of(era).slots(part)


def _as_it_was(row: Stored, text: str) -> Stored:
    timing = read_timing(text)
    provider = timing.when.key if isinstance(timing.when, Provider) else None
    lists = list_names(timing.stored_lists)
    return row._replace(timing=text, provider=provider, lists=lists, next_at=None, memo=None)
