"""`put_many` that says what it did to each schedule, or only what it would do."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from kalends.errors import InvalidInput, KalendsError
from kalends.instants import Micros
from kalends.model.schedule import Schedule
from kalends.operations import defining, lookup
from kalends.operations.core import Core
from kalends.operations.revising import Revision, Subject, revise
from kalends.operations.timetables import Timetables
from kalends.store.schedules import Stored


@dataclass(frozen=True, slots=True)
class Applied:
    key: str
    tenant: str
    action: str
    what: str
    zone: str
    next_at: datetime | None


def apply_all(
    core: Core, who: str, definitions: Sequence[Schedule], *, dry_run: bool
) -> list[Applied]:
    """A dry run makes the same decisions as a real one, so it meets the same refusals."""
    rows: dict[tuple[str, str], Stored] = {}
    for each in definitions:
        with _about(each.key):
            if (each.tenant, each.key) in rows:
                raise InvalidInput("two schedules have this key")
            defining.check_provider(core, each.timing)
        rows[each.tenant, each.key] = defining.row_for(each)
    decided: dict[tuple[str, str], Revision] = {}

    def decide(subject: Subject, timetables: Timetables, now: Micros) -> Revision:
        row = subject.row
        with _about(row.key):
            revision = decided[row.tenant, row.key] = defining.put(core, subject, timetables, now)
        return Revision(row) if dry_run else revision

    revise(core, who, None, partial(defining.lock_for, wanted=rows.values()), decide)
    return [_applied(each, decided[each.tenant, each.key]) for each in definitions]


def _applied(schedule: Schedule, revision: Revision) -> Applied:
    action, next_at = revision.action or "unchanged", lookup.info_of(revision.row, schedule).next_at
    return Applied(schedule.key, schedule.tenant, action, revision.detail, schedule.zone, next_at)


@contextmanager
def _about(key: str) -> Iterator[None]:
    try:
        yield
    except KalendsError as error:
        raise type(error)(f"{key!r}: {error}") from None
