"""Deciding what pausing, resuming, rescheduling and retiring do to a stored schedule."""

from contextlib import suppress
from typing import Literal, TypeAlias

from kalends.calendars import Cron, Provider, RRule
from kalends.errors import InvalidInput, StateError
from kalends.instants import EARLIEST, Micros
from kalends.model.policies import CatchUp
from kalends.model.records import Status
from kalends.operations import defining
from kalends.operations.core import Core
from kalends.operations.lookup import UNREADABLE
from kalends.operations.revising import Revision, retired, retired_if_spent, with_ledger
from kalends.operations.timetables import Timetables
from kalends.planning import edits
from kalends.planning.ledger import Entry
from kalends.planning.timetable import read_timing
from kalends.store.schedules import Stored

BacklogChoice: TypeAlias = Literal["keep", "drop"]
Mode: TypeAlias = Literal["from_now", "rebase"]

RESUMABLE = (Status.PAUSED, Status.HALTED, Status.FAILED)
PAUSABLE = (Status.ACTIVE, Status.BLOCKED, Status.ORPHANED)


def paused(reason: str, row: Stored, timetables: Timetables, now: Micros) -> Revision:
    if row.status == Status.PAUSED and reason in ("", row.note):
        return Revision(row)
    if row.status not in (*PAUSABLE, Status.PAUSED):
        raise StateError(f"schedule {row.key!r} is {row.status}, so it is not producing anyway")
    if row.status != Status.PAUSED:
        row = row._replace(paused_at=now)
    stopped = row._replace(
        status=Status.PAUSED.value, wake_at=None, held_since=None, note=reason or None
    )
    return Revision(stopped, "paused", reason)


def resumed(
    backlog: BacklogChoice | None, row: Stored, timetables: Timetables, now: Micros
) -> Revision:
    if row.status not in RESUMABLE:
        raise StateError(
            f"schedule {row.key!r} is {row.status}: only a paused, halted or failed one can resume"
        )
    ledger, was_paused = readable(row).ledger, row.status == Status.PAUSED
    replays = isinstance(read_timing(row.timing).misfire, CatchUp)
    backlog = backlog or ("drop" if was_paused and not replays else "keep")
    active = row._replace(
        status=Status.ACTIVE.value, note=None, failures=0, lacking_since=None, paused_at=None
    )
    if backlog == "keep":
        approved = now if row.status == Status.HALTED else ledger.approved
        kept = with_ledger(active, ledger._replace(approved=approved, outage=None), now)
        return Revision(kept, "resumed", "Kept the backlog")
    timetable = timetables.of(row)
    pause = edits.Pause(row.paused_at or EARLIEST, row.note) if was_paused else None
    ledger, entries = edits.discarded(timetable, ledger, now, pause)
    dropped = with_ledger(active, edits.armed(timetable, ledger), now)
    return retired_if_spent(
        Revision(dropped, "resumed", "Dropped the backlog", entries), timetable, now
    )


def rescheduled(
    core: Core, row: Stored, wanted: Stored, mode: Mode | None, timetables: Timetables, now: Micros
) -> Revision:
    defining.refuse_if_retired(row)
    if mode == "rebase":
        _check_has_period(row)
        _check_has_period(wanted)
    revision = defining.redefined(
        core, _unhalted(row), wanted, timetables, now, discard=True, keep_period=mode != "from_now"
    )
    return revision._replace(action="rescheduled", detail=defining.difference(row, wanted))


def _check_has_period(row: Stored) -> None:
    when = read_timing(row.timing).when
    if isinstance(when, Cron | RRule | Provider):
        raise InvalidInput(
            f"mode='rebase' keeps a period, and a {type(when).__name__} has none: "
            "use mode='from_now'"
        )


def reevaluated(row: Stored, timetables: Timetables, now: Micros) -> Revision:
    defining.refuse_if_retired(readable(row))
    if row.status == Status.RETIRED:
        row = row._replace(status=Status.ACTIVE.value, cursor=max(row.cursor, now))
    ledger, entries = edits.discarded(timetables.of(row), row.ledger, now)
    row = _unhalted(row)._replace(cursor=ledger.cursor, next_at=None, memo=None)
    afresh = timetables.of(row)
    ledger = edits.armed(afresh, ledger)
    if row.status == Status.ACTIVE:
        row = row._replace(note=None)
    return retired_if_spent(
        Revision(with_ledger(row, ledger, now), "reevaluated", "", entries), afresh, now
    )


def ended(who: str, row: Stored, timetables: Timetables, now: Micros) -> Revision:
    """Retire a schedule for good, accounting for the slots that it still owed."""
    if row.retired_for_good:
        return Revision(row)
    entries: list[Entry] = []
    if row.status != Status.RETIRED:
        with suppress(*UNREADABLE):
            entries = edits.written_off(timetables.without_asking(row), row.ledger, now)
    row = row._replace(cursor=max(row.cursor, now), retired_for_good=1)
    revision = Revision(row, "retired", "", entries, cancels_runs=True)
    return retired(revision, now, f"It was retired by {who}.")


def _unhalted(row: Stored) -> Stored:
    """A halt is about a backlog, and ends when that is discarded."""
    return row._replace(status=Status.ACTIVE.value) if row.status == Status.HALTED else row


def readable(row: Stored) -> Stored:
    if not defining.is_readable(row):
        raise StateError(f"the stored form of schedule {row.key!r} cannot be read: put it again")
    return row
