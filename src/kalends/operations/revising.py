"""The one way in which a caller's change reaches stored schedules."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from kalends.db.session import Session
from kalends.errors import Conflict
from kalends.instants import Micros
from kalends.model.records import Outcome, Status
from kalends.operations.core import Core
from kalends.operations.producing import Step, announce, write_entries
from kalends.operations.timetables import Timetables
from kalends.planning.ledger import Entry, Ledger
from kalends.planning.planner import Work, plan
from kalends.planning.timetable import Timetable
from kalends.store import changes, runs, schedules
from kalends.store.schedules import Stored

_TRIES = 10


class Revision(NamedTuple):
    """What a row becomes. With no `action`, nothing is written."""

    row: Stored
    action: str | None = None
    detail: str = ""
    entries: Sequence[Entry] = ()
    former_timing: str | None = None
    cancels_runs: bool = False
    deletes: bool = False


class Subject(NamedTuple):
    """A row to revise (id 0 if it is new), with the row that a caller wants in its place."""

    row: Stored
    wanted: Stored | None = None

    @property
    def has_provider(self) -> bool:
        return bool(self.row.provider or (self.wanted and self.wanted.provider))


Decide: TypeAlias = Callable[[Subject, Timetables, Micros], Revision]


class _Raced(Exception):
    """Someone else has just stored a schedule with the same key."""


def revise(
    core: Core,
    who: str,
    tx: object,
    lock: Callable[[Session], list[Subject]],
    decide: Decide,
    *,
    may_ask: bool = True,
) -> list[Revision]:
    """Lock some schedules, decide what each becomes, and write that, all or nothing.

    Where deciding may ask a provider, the transaction is given up first. The decision then counts
    only if the row still has the version that it was made from.
    """
    decided: dict[tuple[str, str, int, int], Revision] = {}
    for _ in range(_TRIES):
        try:
            with core.db.transaction(tx) as session:
                subjects = lock(session)
                now = session.now()
                rows = (row for subject in subjects for row in subject if row)
                timetables = Timetables(core, session, rows)
                asking = [
                    s for s in subjects if may_ask and s.has_provider and _as_of(s) not in decided
                ]
                if not asking:
                    revisions = [
                        decided.get(_as_of(s)) or decide(s, timetables, now) for s in subjects
                    ]
                    revisions = write_revisions(session, revisions, who, now)
        except _Raced:
            continue
        if not asking:
            core.listeners.tell(announce(_steps(revisions), every_entry=False))
            return revisions
        decided |= {_as_of(subject): decide(subject, timetables, now) for subject in asking}
    raise Conflict("the schedule kept changing while this call was deciding: try again")


def with_ledger(row: Stored, ledger: Ledger, now: Micros) -> Stored:
    """The row with a new ledger, to be looked at when that next has something due."""
    wake_at = now if ledger.debts or ledger.next_at is None else ledger.next_at
    return row._replace(
        cursor=ledger.cursor,
        next_at=ledger.next_at,
        memo=ledger.memo(),
        wake_at=wake_at if row.status == Status.ACTIVE else None,
        held_since=None,
    )


def retired(revision: Revision, now: Micros, note: str) -> Revision:
    row = revision.row._replace(status=Status.RETIRED.value, note=note)
    entries = [*revision.entries, Entry(Outcome.RETIRED, now, now, note=note)]
    return revision._replace(row=with_ledger(row, Ledger(row.cursor), now), entries=entries)


def retired_if_spent(revision: Revision, timetable: Timetable, now: Micros) -> Revision:
    """For a row that has been armed: retire it now if a worker's first look would."""
    row, max_runs = revision.row, timetable.timing.max_runs
    has_runs_left = max_runs is None or row.runs_created < max_runs
    if row.status != Status.ACTIVE or (has_runs_left and (row.next_at or row.ledger.debts)):
        return revision
    last = plan(timetable, row.ledger, now, Work(row.runs_created))
    if last.status is not Status.RETIRED or any(
        e.outcome is Outcome.PRODUCED for e in last.entries
    ):
        return revision
    row = row._replace(status=Status.RETIRED.value, note=last.entries[-1].note)
    entries = [*revision.entries, *last.entries]
    return revision._replace(row=with_ledger(row, last.ledger, now), entries=entries)


def write_revisions(
    session: Session, revisions: list[Revision], who: str, now: Micros
) -> list[Revision]:
    """Write them, and return them with the ids of new rows."""
    new = [each.row for each in revisions if each.action and not each.row.id]
    ids = schedules.insert(session, sorted(new, key=lambda row: (row.tenant, row.key)))
    if len(ids) < len(new):
        raise _Raced
    schedules.replace(
        session, [r.row for r in revisions if r.action and r.row.id and not r.deletes]
    )
    revisions = [_with_id(revision, ids) for revision in revisions]
    written = [revision for revision in revisions if revision.action]
    if ended := [each.row.id for each in written if each.cancels_runs]:
        runs.cancel_unstarted(session, ended)
    if deleted := [r.row.id for r in written if r.deletes]:
        schedules.delete(session, deleted)
    write_entries(session, _steps(written), now)
    changes.append(
        session,
        [
            changes.Noted(row.id, row.tenant, row.key, now, row.cursor, who, action, detail, former)
            for row, action, detail, _, former, *_ in written
            if action
        ],
    )
    return revisions


def _steps(revisions: list[Revision]) -> list[Step]:
    return [Step(each.row, each.row.progress, each.entries) for each in revisions if each.entries]


def _with_id(revision: Revision, ids: dict[tuple[str, str], int]) -> Revision:
    row = revision.row
    new_id = ids.get((row.tenant, row.key))
    return revision._replace(row=row._replace(id=new_id)) if new_id else revision


def _as_of(subject: Subject) -> tuple[str, str, int, int]:
    row = subject.row
    return row.tenant, row.key, row.id, row.version
