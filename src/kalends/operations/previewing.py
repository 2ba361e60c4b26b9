"""Slots to show: those of a stretch of time, and those of a definition that is not stored."""

from datetime import datetime
from itertools import islice

from kalends.instants import LATEST, Micros, to_datetime, to_micros
from kalends.limits import check_count
from kalends.model.records import Slot, Status
from kalends.model.schedule import Schedule
from kalends.operations.core import Core
from kalends.operations.defining import check_provider, row_for
from kalends.operations.explaining import coming_slots
from kalends.operations.lookup import find
from kalends.operations.past import Past
from kalends.operations.steering import readable
from kalends.operations.timetables import Timetables

_MOST_DRAFTED = 1_000
_MOST_SHOWN = 100_000


def of_draft(core: Core, draft: Schedule, count: int) -> list[Slot]:
    """The next slots that a definition would have if it were stored now."""
    check_count(count, "n", most=_MOST_DRAFTED)
    check_provider(core, draft.timing)
    row = row_for(draft)
    with core.db.session() as session:
        now, timetables = session.now(), Timetables(core, session, [row])
    return coming_slots(timetables.of(row), now, count)


def between(
    core: Core, key: str, start: datetime, end: datetime, limit: int, tenant: str
) -> list[Slot]:
    """The slots, past and coming, from `start` up to `end`. Only coming ones are marked."""
    check_count(limit, "limit", most=_MOST_SHOWN)
    after, through = to_micros(start, "start") - 1, to_micros(end, "end") - 1
    with core.db.session() as session:
        past = Past(core, session, readable(find(session, key, tenant)))
    after, is_over = max(after, past.born), past.row.status == Status.RETIRED
    edge = past.row.cursor if is_over else max(past.now, past.row.cursor)
    found = [Slot(to_datetime(at)) for at in islice(past.slots(after, min(through, edge)), limit)]
    if is_over or through <= edge or len(found) == limit:
        return found
    return found + _coming(past, edge, max(after, edge), through, limit - len(found))


def _coming(past: Past, edge: Micros, after: Micros, through: Micros, limit: int) -> list[Slot]:
    timetable = past.timetable_at(LATEST)
    if timetable is None:
        return []
    # The slots on the way count towards max_runs.
    begin, most = (edge, _MOST_SHOWN) if timetable.timing.max_runs else (after, limit)
    slots = coming_slots(
        timetable, begin, timetable.count(begin, through, most), past.row.runs_created
    )
    return [slot for slot in slots if to_micros(slot.at) > after][:limit]
