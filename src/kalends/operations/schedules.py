"""`app.schedules`."""

import builtins
import dataclasses
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from functools import partial

from kalends.calendars import Calendar, find_zone
from kalends.db.session import Session
from kalends.errors import InvalidInput
from kalends.instants import Micros, to_micros
from kalends.limits import check_count, check_key, check_tenant, check_text
from kalends.model.policies import check_choice
from kalends.model.records import (
    Change,
    Explanation,
    Occurrence,
    Outcome,
    Rearmed,
    ScheduleInfo,
    Slot,
    Status,
)
from kalends.model.runs import Run
from kalends.model.schedule import Schedule, first_instant, last_instant
from kalends.operations import defining, explaining, lookup, manual, steering
from kalends.operations.choices import iterated, maybe_key, maybe_tenant, member, record_id
from kalends.operations.core import Core
from kalends.operations.putting import put_all
from kalends.operations.revising import Revision, Subject, revise
from kalends.operations.timetables import Timetables
from kalends.store import changes, log, schedule_search
from kalends.store import schedules as store
from kalends.store.schedule_search import ScheduleFilter
from kalends.store.schedules import Stored

_Decide = Callable[[Stored, Timetables, Micros], Revision]
_MOST_PREVIEWED = 100_000


class Schedules:
    def __init__(self, core: Core, who: str = "application") -> None:
        """`who` is recorded with each change."""
        self._core = core
        self._who = who

    def put(self, schedule: Schedule, *, tx: object = None) -> ScheduleInfo:
        """Create or replace a schedule. An unchanged definition changes nothing."""
        return self.put_many([schedule], tx=tx)[0]

    def put_many(self, schedules: Iterable[Schedule], *, tx: object = None) -> list[ScheduleInfo]:
        """Put all of the schedules, or none."""
        definitions = list(iterated(schedules, "put_many"))
        revisions = put_all(self._core, self._who, definitions, tx)
        return [lookup.info_of(r.row, each) for r, each in zip(revisions, definitions, strict=True)]

    def get(self, key: str, *, tenant: str = "", tx: object = None) -> ScheduleInfo:
        with self._core.db.session(tx) as session:
            return lookup.info_of(lookup.find(session, key, tenant))

    def list(
        self,
        *,
        status: str | None = None,
        task: str | None = None,
        prefix: str | None = None,
        search: str | None = None,
        tenant: str | None = None,
        limit: int = 100,
        after: str | ScheduleInfo | None = None,
    ) -> builtins.list[ScheduleInfo]:
        """A page of schedules, by tenant and key. `after` is the last of the page before."""
        check_count(limit, "limit")
        wanted = _filter(status, task, prefix, search, tenant)
        if isinstance(after, ScheduleInfo):
            beyond = (after.tenant, after.key)
        else:
            beyond = (tenant or "", maybe_key(after, "after") or "")
        with self._core.db.session() as session:
            rows = schedule_search.page(session, wanted, limit=limit, after=beyond)
        return [lookup.info_of(row) for row in rows]

    def count(
        self,
        *,
        status: str | None = None,
        task: str | None = None,
        prefix: str | None = None,
        search: str | None = None,
        tenant: str | None = None,
    ) -> int:
        with self._core.db.session() as session:
            return schedule_search.count(session, _filter(status, task, prefix, search, tenant))

    def preview(self, key: str, n: int = 10, *, tenant: str = "") -> builtins.list[Slot]:
        """The next slots, with the excluded ones marked."""
        return explaining.preview(
            self._core, key, check_count(n, "n", most=_MOST_PREVIEWED), tenant
        )

    def why(self, key: str, instant: datetime, *, tenant: str = "") -> Explanation:
        """What happened at an instant, in a sentence."""
        return explaining.why(self._core, key, instant, tenant)

    def history(
        self,
        key: str | None = None,
        *,
        since: date | None = None,
        until: date | None = None,
        outcome: str | None = None,
        tenant: str | None = None,
        limit: int = 100,
        after: int | Occurrence | None = None,
    ) -> builtins.list[Occurrence]:
        """The log of one schedule or of all, newest slot first. Bare dates are days in UTC."""
        utc = find_zone("UTC")
        wanted = log.LogFilter(
            None,
            maybe_tenant(tenant),
            None if since is None else first_instant(since, utc, "since"),
            None if until is None else last_instant(until, utc),
            member(Outcome, outcome, "outcome"),
        )
        with self._core.db.session() as session:
            if key is not None:
                wanted = wanted._replace(schedule_id=_known_id(session, key, tenant or ""))
            beyond = None if after is None else _position(session, after, tenant)
            return log.page(session, wanted, limit=check_count(limit, "limit"), after=beyond)

    def changes(
        self, key: str, *, tenant: str = "", limit: int = 100, after: int | Change | None = None
    ) -> builtins.list[Change]:
        """Who changed a schedule, when and how, newest first."""
        after_id = None if after is None else record_id(after, "after")
        with self._core.db.session() as session:
            _known_id(session, key, tenant)
            return changes.page(
                session, tenant, key, limit=check_count(limit, "limit"), after=after_id
            )

    def pause(
        self, key: str, reason: str = "", *, tenant: str = "", tx: object = None
    ) -> ScheduleInfo:
        """Stop producing until `resume`."""
        check_text(reason, "reason")
        paused = self._one(key, tenant, tx, partial(steering.paused, reason))
        return lookup.info_of(paused.row)

    def resume(
        self,
        key: str,
        *,
        backlog: steering.BacklogChoice | None = None,
        tenant: str = "",
        tx: object = None,
    ) -> Rearmed:
        """End a pause, a halt or a failure, and keep or drop the slots that are owed."""
        return _rearmed(self._one(key, tenant, tx, _resuming(backlog), may_ask=True))

    def reschedule(
        self,
        key: str,
        when: Calendar | Sequence[Calendar],
        *,
        zone: str | None = None,
        mode: steering.Mode | None = None,
        tenant: str = "",
        tx: object = None,
    ) -> Rearmed:
        """Change the calendar and discard the backlog."""
        check_choice(mode, "mode", None, "from_now", "rebase")
        core = self._core

        def lock(session: Session) -> builtins.list[Subject]:
            row = lookup.find(session, key, tenant, lock=True)
            old = lookup.definition_of(steering.readable(row))
            new = dataclasses.replace(old, when=when, zone=zone or old.zone)  # type: ignore[arg-type]
            defining.check_provider(core, new.timing)
            return [Subject(row, defining.row_for(new))]

        def decide(subject: Subject, timetables: Timetables, now: Micros) -> Revision:
            row, wanted = subject
            return steering.rescheduled(core, row, wanted or row, mode, timetables, now)

        return _rearmed(revise(core, self._who, tx, lock, decide)[0])

    def reevaluate(self, key: str, *, tenant: str = "", tx: object = None) -> Rearmed:
        """Ask the calendar again from now, and discard the backlog."""
        return _rearmed(self._one(key, tenant, tx, steering.reevaluated, may_ask=True))

    def trigger(self, key: str, *, tenant: str = "", tx: object = None) -> Run | Occurrence:
        """Produce once, now. Returns the run or, for a template, the log's entry."""
        return manual.trigger(self._core, self._who, key, tenant, tx)

    def backfill(
        self,
        key: str,
        start: date,
        end: date,
        *,
        force: bool = False,
        tenant: str = "",
        tx: object = None,
    ) -> builtins.list[Run | Occurrence]:
        """Produce each past slot from `start` to `end` that has no work of its own."""
        return manual.backfill(self._core, self._who, key, start, end, force, tenant, tx)

    def retire(self, key: str, *, tenant: str = "", tx: object = None) -> ScheduleInfo:
        """End a schedule for good, and cancel its runs that have not started."""
        return lookup.info_of(self._one(key, tenant, tx, partial(steering.ended, self._who)).row)

    def delete(self, key: str, *, tenant: str = "", tx: object = None) -> None:
        """Remove a schedule, and cancel its runs that have not started. Its log stays."""
        self._one(key, tenant, tx, _deleted)

    def pause_many(
        self, reason: str = "", *, tenant: str = "", prefix: str | None = None, tx: object = None
    ) -> int:
        """Pause a tenant's schedules, or those with a key prefix, and return how many."""
        check_text(reason, "reason")
        return self._many(tenant, prefix, tx, steering.PAUSABLE, partial(steering.paused, reason))

    def resume_many(
        self,
        *,
        backlog: steering.BacklogChoice | None = None,
        tenant: str = "",
        prefix: str | None = None,
        tx: object = None,
    ) -> int:
        return self._many(tenant, prefix, tx, steering.RESUMABLE, _resuming(backlog), may_ask=True)

    def delete_many(self, *, tenant: str = "", prefix: str | None = None, tx: object = None) -> int:
        return self._many(tenant, prefix, tx, tuple(Status), _deleted)

    def _one(
        self, key: str, tenant: str, tx: object, decide: _Decide, *, may_ask: bool = False
    ) -> Revision:
        def lock(session: Session) -> builtins.list[Stored]:
            return [lookup.find(session, key, tenant, lock=True)]

        return self._revise(lock, tx, decide, may_ask)[0]

    def _many(
        self,
        tenant: str,
        prefix: str | None,
        tx: object,
        statuses: Sequence[Status],
        decide: _Decide,
        *,
        may_ask: bool = False,
    ) -> int:
        if not (tenant or prefix):
            raise InvalidInput("say which schedules, with tenant= or prefix=")
        where = schedule_search.matching(_filter(None, None, prefix, None, check_tenant(tenant)))

        def lock(session: Session) -> builtins.list[Stored]:
            return [
                row for row in store.select(session, where, lock=True) if row.status in statuses
            ]

        return len(self._revise(lock, tx, decide, may_ask))

    def _revise(
        self,
        lock: Callable[[Session], builtins.list[Stored]],
        tx: object,
        decide: _Decide,
        may_ask: bool,
    ) -> builtins.list[Revision]:
        return revise(
            self._core,
            self._who,
            tx,
            lambda session: [Subject(row) for row in lock(session)],
            lambda subject, timetables, now: decide(subject.row, timetables, now),
            may_ask=may_ask,
        )


def _resuming(backlog: steering.BacklogChoice | None) -> _Decide:
    check_choice(backlog, "backlog", None, "keep", "drop")
    return partial(steering.resumed, backlog)


def _deleted(row: Stored, timetables: Timetables, now: Micros) -> Revision:
    return Revision(row, "deleted", cancels_runs=True, deletes=True)


def _rearmed(revision: Revision) -> Rearmed:
    skipped = [entry for entry in revision.entries if entry.outcome is Outcome.SKIPPED]
    return Rearmed(
        lookup.info_of(revision.row).next_at,
        sum(1 + entry.coalesced for entry in skipped),
        all(entry.exact for entry in skipped),
    )


def _filter(
    status: str | None, task: str | None, prefix: str | None, search: str | None, tenant: str | None
) -> ScheduleFilter:
    return ScheduleFilter(
        member(Status, status, "status"),
        maybe_key(getattr(task, "name", task), "task"),
        maybe_tenant(tenant),
        maybe_key(prefix, "prefix"),
        maybe_key(search, "search"),
    )


def _known_id(session: Session, key: str, tenant: str) -> int:
    schedule_id = lookup.schedule_id_of(session, check_key(key), tenant)
    if schedule_id is None:
        raise lookup.not_found(key, tenant)
    return schedule_id


def _position(session: Session, after: int | Occurrence, tenant: str | None) -> tuple[Micros, int]:
    if isinstance(after, Occurrence):
        return to_micros(after.due_at), after.id
    due_at = log.due_at_of(session, record_id(after, "after"), tenant)
    if due_at is None:
        raise InvalidInput(f"after={after} is not an entry of the log")
    return due_at, after
