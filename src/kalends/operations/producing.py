"""Committing plans: the cursor, the work and the log move together or not at all."""

import logging
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

from kalends.db.session import Session
from kalends.instants import MINUTE, SECOND, Micros, to_datetime
from kalends.limits import storable
from kalends.model import events
from kalends.model.records import Outcome, Status
from kalends.model.runs import Origin
from kalends.operations.core import Made, RowMaker
from kalends.planning.ledger import Entry
from kalends.planning.planner import Plan
from kalends.planning.timetable import Timetable
from kalends.store import log as log_store
from kalends.store import runs, schedules
from kalends.store.log import Line
from kalends.store.runs import Produced
from kalends.store.schedules import Progress, Stored

log = logging.getLogger("kalends.schedules")

_FAILURES_ALLOWED = 5
_OVERLAPS_OF_NOTE = 3
_NOTICES: dict[Outcome, tuple[type[events.ScheduleNotice], int]] = {
    Outcome.HALTED: (events.ScheduleHalted, logging.ERROR),
    Outcome.FAILED: (events.ScheduleFailed, logging.ERROR),
    Outcome.RETIRED: (events.ScheduleRetired, logging.INFO),
}


class Step(NamedTuple):
    """A schedule as it was read, and what is to be written for it."""

    row: Stored
    progress: Progress
    entries: Sequence[Entry] = ()
    timetable: Timetable | None = None
    notices: tuple[events.ScheduleNotice, ...] = ()


def step_for(row: Stored, timetable: Timetable, plan: Plan, now: Micros) -> Step:
    ledger, entries, status, wake_at, is_held = plan
    last_at, created = row.last_at, row.runs_created
    for entry in entries:
        if entry.outcome is Outcome.PRODUCED:
            last_at, created = max(entry.due_at, last_at or entry.due_at), created + 1
    held_since = None
    if is_held:
        # The end of its work wakes it. This look, rarer the longer it waits, is for a lost wake-up.
        held_since = now if entries or row.held_since is None else row.held_since
        look_again = now + min(max(now - held_since, SECOND), MINUTE)
        wake_at = min(wake_at or look_again, look_again)
    note = None
    notices: tuple[events.ScheduleNotice, ...] = ()
    if status is not Status.ACTIVE:
        note = entries[-1].note
    elif ledger.outage:
        note = row.note
    elif ledger.overlaps >= _OVERLAPS_OF_NOTE:
        note = f"{ledger.overlaps:,} slots in a row were skipped for overlap."
        if row.ledger.overlaps < _OVERLAPS_OF_NOTE:
            notices = (events.RepeatedOverlap(row.key, row.tenant, note),)
    progress = Progress(
        row.id,
        row.version,
        ledger.cursor,
        ledger.next_at,
        ledger.memo(),
        status.value,
        wake_at,
        held_since,
        last_at,
        created,
        row.failures if ledger.outage else 0,
        note,
    )
    return Step(row, progress, entries, timetable, notices)


def failing_step(row: Stored, error: Exception, now: Micros, *, for_good: bool = False) -> Step:
    """Count a failure of the schedule's own. Its cursor stays, so nothing is lost."""
    failures = row.failures + 1
    cause = storable(f"{type(error).__name__}: {error}")
    if for_good or failures >= _FAILURES_ALLOWED:
        why = "Its stored form cannot be read" if for_good else f"Producing failed {failures} times"
        return failed_step(row, f"{why}: {cause}", now)
    log.warning("Schedule %r could not be produced: %s", row.key, cause, exc_info=error)
    note = f"Producing has failed {failures} of {_FAILURES_ALLOWED} times: {cause}"
    wake_at = now + (5 * SECOND << row.failures)
    return Step(row, row.progress._replace(wake_at=wake_at, failures=failures, note=note))


def failed_step(row: Stored, note: str, now: Micros) -> Step:
    progress = row.progress._replace(
        status=Status.FAILED.value, wake_at=None, held_since=None, note=note
    )
    return Step(row, progress, [Entry(Outcome.FAILED, now, now, note=note)])


def commit(
    session: Session, steps: Sequence[Step], now: Micros, maker: RowMaker | None = None
) -> list[Step]:
    """Write the steps whose schedules have not changed since they were read, and return those."""
    advanced = schedules.advance(session, [step.progress for step in steps])
    won = [step for step in steps if step.row.id in advanced]
    write_entries(session, won, now, maker)
    return won


def write_entries(
    session: Session,
    steps: Sequence[Step],
    now: Micros,
    maker: RowMaker | None = None,
    origin: Origin | None = None,
) -> list[Made]:
    """Log the entries, and make a run or a row for each that produces."""
    slots = [slot for step in steps for slot in _slots(step, origin)]
    if maker and slots:
        made = maker.make(session, slots)
    else:
        made = [Made(run_id) for run_id in runs.insert_produced(session, slots)]
    results, nothing = iter(made), Made()
    manual, once = int(origin is not None), None if origin is Origin.TRIGGER else 1
    lines = []
    for row, _, entries, _, _ in steps:
        for outcome, due_at, through, coalesced, exact, reason, note, _ in entries:
            produces = outcome is Outcome.PRODUCED
            run_id, row_key, made_note = next(results) if produces else nothing
            lines.append(
                Line(
                    row.id,
                    row.tenant,
                    row.key,
                    str(outcome),
                    reason and str(reason),
                    due_at,
                    through,
                    coalesced,
                    int(exact),
                    made_note or note,
                    now,
                    run_id,
                    row_key,
                    manual,
                    once if produces else None,
                )
            )
    log_store.append(session, lines)
    return made


def announce(steps: Sequence[Step], *, every_entry: bool) -> Iterator[events.Event]:
    """Log, and yield the events of, steps that have committed."""
    for row, _, entries, _, notices in steps:
        for notice in notices:
            log.warning("Schedule %r: %s", row.key, notice.note)
            yield notice
        for entry in entries:
            if every_entry:
                due_at = to_datetime(entry.due_at)
                yield events.SlotLogged(
                    row.key, row.tenant, due_at, entry.outcome, entry.reason, entry.coalesced
                )
            if entry.outcome in _NOTICES:
                kind, level = _NOTICES[entry.outcome]
                log.log(level, "Schedule %r is %s. %s", row.key, entry.outcome, entry.note)
                yield kind(row.key, row.tenant, entry.note or "")


def _slots(step: Step, origin: Origin | None) -> Iterator[Produced]:
    row, timetable = step.row, step.timetable
    previous = None if origin is Origin.BACKFILL else row.last_at
    for entry in step.entries:
        if entry.outcome is Outcome.PRODUCED and timetable:
            slot, jitter = entry.due_at, 0 if origin else timetable.jitter
            yield Produced(
                row.task or row.entity or "",
                row.arguments,
                row.tenant,
                row.id,
                row.key,
                timetable.timing.zone,
                slot,
                previous,
                entry.coalesced,
                origin and origin.value,
                (entry.owed_at or slot) + (_scatter(row, slot) % jitter if jitter else 0),
            )
            previous = None if origin else slot


def _scatter(row: Stored, slot: Micros) -> int:
    """A number that is the same for this schedule and slot on any machine."""
    return int.from_bytes(
        blake2b(f"{row.tenant}\0{row.key}\0{slot}".encode(), digest_size=8).digest()
    )
