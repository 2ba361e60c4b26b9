"""Noticing which schedules need something that no live worker has, and when one has it again."""

from kalends.db.session import Session
from kalends.instants import Micros
from kalends.model.records import Status
from kalends.operations.producing import Step, failed_step, write_entries
from kalends.store import schedules, workers
from kalends.store.schedules import GIVE_UP_AFTER, Stored
from kalends.store.workers import Need

_NEEDS: tuple[Need, ...] = ("provider", "entity", "declared")
_AT_A_TIME = 1_000


def take_census(session: Session) -> tuple[list[Step], bool]:
    """Bring some statuses up to date. Returns the failures, and whether there may be more to do."""
    unmet = {need: workers.unmet(session, need) for need in _NEEDS}
    rows = schedules.lock_misjudged(session, unmet, _AT_A_TIME)
    now = session.now() if rows else 0
    lacking = {need: set(names) for need, names in unmet.items()}
    judged, failures = [], []
    for row in rows:
        missing = {need for need in _NEEDS if getattr(row, need) in lacking[need]}
        row = _judged(row, missing, now)
        if row.status == Status.BLOCKED and now - (row.lacking_since or now) >= GIVE_UP_AFTER:
            note = f"No worker has had the provider {row.provider!r} for an hour."
            failures.append(step := failed_step(row, note, now))
            row = row._replace(**step.progress._asdict(), lacking_since=None)
        judged.append(row)
    schedules.replace(session, judged)
    write_entries(session, failures, now)
    return failures, len(rows) == _AT_A_TIME


def _judged(row: Stored, missing: set[Need], now: Micros) -> Stored:
    since = (row.lacking_since or now) if missing else None
    row = row._replace(lacking_since=since)
    if "declared" in missing and now - (since or now) >= GIVE_UP_AFTER:
        status, note = Status.ORPHANED, "No worker has declared it for an hour: declare or put it."
    elif "provider" in missing and "declared" not in missing:
        status, note = Status.BLOCKED, f"No live worker has the provider {row.provider!r}."
    elif row.status in (Status.BLOCKED, Status.ORPHANED):
        return row._replace(status=Status.ACTIVE.value, note=None, wake_at=now)
    else:
        return row
    if row.status not in (Status.ACTIVE, Status.BLOCKED, Status.ORPHANED):
        return row
    return row._replace(status=status.value, note=note, wake_at=None, held_since=None)
