"""Finding a stored schedule, and reading it as a definition or as a report."""

from kalends.db.session import Session
from kalends.errors import NotFound
from kalends.instants import maybe_datetime, to_datetime
from kalends.limits import check_key, check_tenant
from kalends.model.records import ScheduleInfo, Status
from kalends.model.schedule import Schedule
from kalends.model.targets import Target, Template
from kalends.planning.timetable import read_timing
from kalends.store import changes, schedules
from kalends.store.schedules import Stored

UNREADABLE = (ValueError, TypeError, LookupError, AttributeError)
"""What reading a stored form raises when it is corrupt, or was written by a later version."""


def find(session: Session, key: str, tenant: str, *, lock: bool = False) -> Stored:
    rows = schedules.select(
        session, schedules.named(check_tenant(tenant), [check_key(key)]), lock=lock
    )
    if not rows:
        raise not_found(key, tenant)
    return rows[0]


def not_found(key: str, tenant: str) -> NotFound:
    return NotFound(
        f"no schedule has the key {key!r}" + (f" in tenant {tenant!r}" if tenant else "")
    )


def schedule_id_of(session: Session, key: str, tenant: str) -> int | None:
    """The schedule with a key or, since its records outlive it, the deleted one that had it."""
    try:
        return find(session, key, tenant).id
    except NotFound:
        last = changes.last(session, tenant, key)
        return last.schedule_id if last else None


def definition_of(row: Stored) -> Schedule:
    target = (
        Template(row.entity, row.arguments) if row.entity else Target(row.task or "", row.arguments)
    )
    timing = read_timing(row.timing)._asdict()
    return Schedule(row.key, target, name=row.name, tenant=row.tenant, **timing)


def info_of(row: Stored, definition: Schedule | None = None) -> ScheduleInfo:
    try:
        definition, next_at = definition or definition_of(row), row.ledger.next_slot
    except UNREADABLE:
        definition, next_at = None, None
    status = Status(row.status)
    return ScheduleInfo(
        row.id,
        row.key,
        row.tenant,
        definition,
        status,
        None if status in (Status.PAUSED, Status.RETIRED) else maybe_datetime(next_at),
        maybe_datetime(row.last_at),
        row.runs_created,
        row.note,
        to_datetime(row.created_at),
        row.declared is not None,
    )
