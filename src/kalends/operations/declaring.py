"""Schedules that live in code, through restarts, rolling deploys and rollbacks."""

import logging
from collections.abc import Mapping
from hashlib import blake2b

from kalends.calendars import Provider
from kalends.db.session import Session
from kalends.errors import InvalidInput, ProviderError
from kalends.instants import Micros
from kalends.model.records import Status
from kalends.model.schedule import Schedule
from kalends.model.targets import canonical
from kalends.operations import defining
from kalends.operations.core import Core
from kalends.operations.revising import Revision, Subject, revise
from kalends.operations.timetables import Timetables
from kalends.planning.timetable import Timetable, read_timing
from kalends.store import changes, workers

log = logging.getLogger("kalends.schedules")

_DIGESTS_KEPT = 20


def digest_of(schedule: Schedule) -> str:
    row = defining.row_for(schedule)
    parts = (
        row.tenant,
        row.key,
        row.name,
        row.task,
        row.entity,
        schedule.target.arguments,
        row.timing,
    )
    return blake2b(canonical(parts).encode(), digest_size=12).hexdigest()


def check_calendar(schedule: Schedule) -> None:
    """Refuse at import a calendar that never matches from its start, if that needs no database."""
    timing = schedule.timing
    if not (timing.stored_lists or isinstance(timing.when, Provider)):
        Timetable(timing, {})


def store_declared(core: Core, declared: Mapping[str, Schedule], stored_once: set[str]) -> set[str]:
    """Store these declarations where they should stand, and return the digests of those that do.

    One that this worker has stored once, and an operator has since deleted, stays deleted.
    """
    wanted = [
        defining.row_for(schedule)._replace(declared=digest, declarations=digest)
        for digest, schedule in declared.items()
    ]
    in_use: set[str] = set()

    def lock(session: Session) -> list[Subject]:
        in_use.clear()
        in_use.update(workers.had_by_the_living(session, "declared"))
        subjects = defining.lock_for(session, wanted)
        return [
            each if each.row.id else _after_deletion(session, each)
            for each in subjects
            if each.row.id or each.row.declared not in stored_once
        ]

    def decide(subject: Subject, timetables: Timetables, now: Micros) -> Revision:
        try:
            return _decided(core, subject, in_use, timetables, now)
        except (ProviderError, InvalidInput) as error:
            log.error("The declared schedule %r cannot be stored yet: %s", subject.row.key, error)
            return Revision(subject.row)

    revisions = revise(core, "code", None, lock, decide)
    return declared.keys() & {each.row.declared for each in revisions if each.row.id}


def _after_deletion(session: Session, subject: Subject) -> Subject:
    """One that comes back must not backfill the slots that it had before it was deleted."""
    row = subject.row
    if read_timing(row.timing).backfill_from is None:
        return subject
    last = changes.last(session, row.tenant, row.key)
    return subject._replace(row=row._replace(cursor=last.cursor)) if last else subject


def _decided(
    core: Core, subject: Subject, in_use: set[str], timetables: Timetables, now: Micros
) -> Revision:
    row, wanted = subject
    assert wanted is not None and wanted.declared is not None
    if not row.id:
        # A provider is left for a worker to ask, so that its outage cannot hold up the start.
        return defining.created(row, timetables, now, arm=not wanted.provider)
    if row.declared == wanted.declared:
        return Revision(row)
    history = (row.declarations or "").split()
    if wanted.declared not in history:
        history = [*history[-_DIGESTS_KEPT:], wanted.declared]
    elif row.declared in in_use and row.declared in history[history.index(wanted.declared) :]:
        return Revision(row)  # A live worker declares a newer definition.
    row = row._replace(declared=wanted.declared, declarations=" ".join(history))
    if row.status == Status.ORPHANED:
        row = row._replace(status=Status.ACTIVE.value, note=None, wake_at=now)
    detail = defining.difference(row, wanted)
    if not detail or row.retired_for_good:
        return Revision(row, "declared")
    revision = defining.redefined(core, row, wanted, timetables, now)
    return revision._replace(action="declared", detail=detail)
