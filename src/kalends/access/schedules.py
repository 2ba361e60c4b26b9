"""`app.acting_as(user).schedules`."""

import builtins
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from typing import Any, TypeAlias

from kalends.access import edits, showing
from kalends.access.permit import Permit, Person
from kalends.access.rules import PARTS
from kalends.access.vetting import Vet, vetted
from kalends.calendars import Calendar, Provider
from kalends.db.session import Session
from kalends.errors import Conflict, InvalidInput
from kalends.limits import check_count, check_key
from kalends.model.records import (
    Change,
    Explanation,
    Occurrence,
    Rearmed,
    ScheduleInfo,
    Slot,
)
from kalends.model.runs import Run
from kalends.model.schedule import Schedule, Timing
from kalends.model.targets import Target
from kalends.operations import defining, lookup, previewing, steering
from kalends.operations.choices import record_id
from kalends.operations.schedules import Schedules
from kalends.store import log
from kalends.store.schedules import Stored

_Judge: TypeAlias = Callable[[Permit, Stored], None]


class ActingSchedules:
    """The calls of `app.schedules`, as far as the rules allow."""

    def __init__(self, person: Person) -> None:
        self._person = person
        self._all = Schedules(person.core)

    def put(self, schedule: Schedule, *, tx: object = None) -> ScheduleInfo:
        return self.put_many([schedule], tx=tx)[0]

    def put_many(self, schedules: Iterable[Schedule], *, tx: object = None) -> list[ScheduleInfo]:
        permit = self._person.permit()
        _require_writer(permit, None)
        placed = [_placed(permit, schedule) for schedule in schedules]
        for tenant in {schedule.tenant for schedule in placed}:
            _require_writer(permit, tenant)
        wanted = [defining.row_for(schedule) for schedule in placed]
        absent: builtins.list[Stored] = []

        def judge(session: Session) -> None:
            absent.clear()
            for (row, _), new in zip(defining.lock_for(session, wanted), placed, strict=True):
                if row.id:
                    edits.require_replacing(permit, row, new)
                else:
                    edits.require_creating(permit, new)
                    absent.append(row)

        def confirm(session: Session) -> None:
            # A missing row cannot be locked. One that is past its first version was not ours.
            for row, _ in defining.lock_for(session, absent):
                if row.version:
                    raise Conflict(f"schedule {row.key!r} was stored meanwhile: try again")

        stored = self._vetted(judge, confirm).put_many(placed, tx=tx)
        return [showing.schedule(permit, info) for info in stored]

    def get(self, key: str, *, tenant: str = "", tx: object = None) -> ScheduleInfo:
        permit = self._person.permit()
        tenant = _locate(permit, "schedules", "read", key, tenant)
        return showing.schedule(permit, self._all.get(key, tenant=tenant, tx=tx))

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
        permit = self._person.permit()
        tenants = permit.reach("schedules", "read", tenant)
        if len(tenants) > 1 and isinstance(after, str):
            raise InvalidInput("a key is no place among several tenants: pass the last schedule")
        found = [
            info
            for each in tenants
            for info in self._all.list(
                status=status,
                task=task,
                prefix=prefix,
                search=search,
                tenant=each,
                limit=limit,
                after=after,
            )
        ]
        return [showing.schedule(permit, info) for info in found[: check_count(limit, "limit")]]

    def count(
        self,
        *,
        status: str | None = None,
        task: str | None = None,
        prefix: str | None = None,
        search: str | None = None,
        tenant: str | None = None,
    ) -> int:
        return sum(
            self._all.count(status=status, task=task, prefix=prefix, search=search, tenant=each)
            for each in self._person.permit().reach("schedules", "read", tenant)
        )

    def preview(self, key: str, n: int = 10, *, tenant: str = "") -> builtins.list[Slot]:
        permit = self._person.permit()
        tenant = _locate(permit, "schedules", "read", key, tenant)
        showing.require_parts(permit, tenant)
        return self._all.preview(key, n, tenant=tenant)

    def preview_definition(
        self, definition: Schedule | Timing, n: int = 10, *, tenant: str = ""
    ) -> builtins.list[Slot]:
        """The next slots of a definition that is not stored, for an editor."""
        core, permit = self._person.core, self._person.permit()
        permit.require("schedules", "read", "create", "update")
        if isinstance(definition, Timing):
            definition = Schedule("draft", Target("draft"), **definition._asdict())
        draft = _placed(permit, definition, tenant)
        permit.require("schedules", "read", "create", "update", tenant=draft.tenant)
        # Reading schedules gives no right to call a provider, or to see a stored list's days.
        may_read_lists = permit.may("holidays", "read", tenant=draft.tenant)
        if isinstance(draft.when, Provider) or (draft.timing.stored_lists and not may_read_lists):
            _require_writer(permit, draft.tenant)
        return previewing.of_draft(core, draft, n)

    def slots(
        self, key: str, start: datetime, end: datetime, *, limit: int = 1_000, tenant: str = ""
    ) -> builtins.list[Slot]:
        """The slots, past and coming, from `start` up to `end`, for a calendar page."""
        permit = self._person.permit()
        tenant = _locate(permit, "schedules", "read", key, tenant)
        showing.require_parts(permit, tenant)
        return previewing.between(self._person.core, key, start, end, limit, tenant)

    def why(self, key: str, instant: datetime, *, tenant: str = "") -> Explanation:
        permit = self._person.permit()
        tenant = _locate_log(permit, key, tenant)
        showing.require_parts(permit, tenant)
        return showing.explanation(permit, self._all.why(key, instant, tenant=tenant), tenant)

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
        permit = self._person.permit()
        tenants: Sequence[str | None] = (
            permit.reach("log", "read", tenant)
            if key is None
            else [_locate_log(permit, key, tenant)]
        )
        if len(tenants) > 1 and after is not None:
            after = self._entry(after, tenants)
        found = [
            entry
            for each in tenants
            for entry in self._all.history(
                key,
                since=since,
                until=until,
                outcome=outcome,
                tenant=each,
                limit=limit,
                after=after,
            )
        ]
        found.sort(key=lambda entry: (entry.due_at, entry.id), reverse=True)
        return [showing.occurrence(permit, entry) for entry in found[: check_count(limit, "limit")]]

    def changes(
        self, key: str, *, tenant: str = "", limit: int = 100, after: int | Change | None = None
    ) -> builtins.list[Change]:
        permit = self._person.permit()
        tenant = _locate_log(permit, key, tenant)
        found = self._all.changes(key, tenant=tenant, limit=limit, after=after)
        return [showing.change(permit, noted, tenant) for noted in found]

    def pause(
        self, key: str, reason: str = "", *, tenant: str = "", tx: object = None
    ) -> ScheduleInfo:
        permit = self._person.permit()
        schedules, tenant = self._one(permit, "update", key, tenant, _steering)
        return showing.schedule(permit, schedules.pause(key, reason, tenant=tenant, tx=tx))

    def resume(
        self,
        key: str,
        *,
        backlog: steering.BacklogChoice | None = None,
        tenant: str = "",
        tx: object = None,
    ) -> Rearmed:
        schedules, tenant = self._one(self._person.permit(), "update", key, tenant, _steering)
        return schedules.resume(key, backlog=backlog, tenant=tenant, tx=tx)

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
        permit = self._person.permit()
        schedules, tenant = self._one(permit, "update", key, tenant, _retiming, resource="rules")
        return schedules.reschedule(key, when, zone=zone, mode=mode, tenant=tenant, tx=tx)

    def reevaluate(self, key: str, *, tenant: str = "", tx: object = None) -> Rearmed:
        schedules, tenant = self._one(self._person.permit(), "update", key, tenant, _steering)
        return schedules.reevaluate(key, tenant=tenant, tx=tx)

    def trigger(self, key: str, *, tenant: str = "", tx: object = None) -> Run | Occurrence:
        permit = self._person.permit()
        schedules, tenant = self._one(permit, "update", key, tenant, _steering)
        return showing.produced(permit, schedules.trigger(key, tenant=tenant, tx=tx))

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
        permit = self._person.permit()
        schedules, tenant = self._one(permit, "update", key, tenant, _steering)
        made = schedules.backfill(key, start, end, force=force, tenant=tenant, tx=tx)
        return [showing.produced(permit, each) for each in made]

    def retire(self, key: str, *, tenant: str = "", tx: object = None) -> ScheduleInfo:
        permit = self._person.permit()
        schedules, tenant = self._one(permit, "delete", key, tenant, edits.require_deleting)
        return showing.schedule(permit, schedules.retire(key, tenant=tenant, tx=tx))

    def delete(self, key: str, *, tenant: str = "", tx: object = None) -> None:
        permit = self._person.permit()
        schedules, tenant = self._one(permit, "delete", key, tenant, edits.require_deleting)
        schedules.delete(key, tenant=tenant, tx=tx)

    def pause_many(
        self, reason: str = "", *, tenant: str = "", prefix: str | None = None, tx: object = None
    ) -> int:
        schedules, tenant = self._many("update", tenant, prefix, _steering)
        return schedules.pause_many(reason, tenant=tenant, prefix=prefix, tx=tx) if schedules else 0

    def resume_many(
        self,
        *,
        backlog: steering.BacklogChoice | None = None,
        tenant: str = "",
        prefix: str | None = None,
        tx: object = None,
    ) -> int:
        schedules, tenant = self._many("update", tenant, prefix, _steering)
        if schedules is None:
            return 0
        return schedules.resume_many(backlog=backlog, tenant=tenant, prefix=prefix, tx=tx)

    def delete_many(self, *, tenant: str = "", prefix: str | None = None, tx: object = None) -> int:
        schedules, tenant = self._many("delete", tenant, prefix, edits.require_deleting)
        return schedules.delete_many(tenant=tenant, prefix=prefix, tx=tx) if schedules else 0

    def _one(
        self,
        permit: Permit,
        action: str,
        key: str,
        tenant: str,
        judge: _Judge,
        resource: str = "schedules",
    ) -> tuple[Schedules, str]:
        meant = _locate(permit, resource, action, key, tenant)

        def vet(session: Session) -> None:
            judge(permit, lookup.find(session, key, meant, lock=True))

        return self._vetted(vet), meant

    def _many(
        self, action: str, tenant: str, prefix: str | None, judge: _Judge
    ) -> tuple[Schedules | None, str]:
        permit = self._person.permit()
        meant = permit.locate("schedules", action, tenant=tenant)
        # A person's tenant goes without saying, but "all of them" never does.
        if not (tenant or prefix):
            raise InvalidInput("say which schedules, with tenant= or prefix=")
        if meant is None:
            return None, tenant
        return _JudgingEach(self._person, partial(judge, permit)), meant

    def _vetted(self, before: Vet, after: Vet | None = None) -> Schedules:
        return Schedules(vetted(self._person.core, before, after), self._person.name)

    def _entry(self, after: int | Occurrence, tenants: Iterable[str | None]) -> int | Occurrence:
        """The entry that a cursor names, since an id is a place in its own tenant's log only."""
        entry_id = record_id(after, "after")
        with self._person.core.db.session() as session:
            for tenant in tenants:
                if (due_at := log.due_at_of(session, entry_id, tenant)) is not None:
                    wanted = log.LogFilter(tenant=tenant)
                    page = log.page(session, wanted, limit=1, after=(due_at, entry_id + 1))
                    return next(iter(page), after)
        return after


class _JudgingEach(Schedules):
    """For calls on many schedules: a query of our own could miss a row that theirs then finds."""

    def __init__(self, person: Person, judge: Callable[[Stored], None]) -> None:
        super().__init__(person.core, person.name)
        self._judge = judge

    def _revise(self, lock: Callable[[Session], list[Stored]], *rest: Any, **named: Any) -> Any:
        def judged(session: Session) -> list[Stored]:
            rows = lock(session)
            for row in rows:
                self._judge(row)
            return rows

        return super()._revise(judged, *rest, **named)


def _steering(permit: Permit, row: Stored) -> None:
    target = edits.target_of(row)
    permit.require_target("schedules", "update", target=target, tenant=row.tenant, stored=True)


def _retiming(permit: Permit, row: Stored) -> None:
    edits.require_retiming(permit, edits.target_of(row), row.tenant)


def _locate(permit: Permit, resource: str, action: str, key: str, tenant: str | None) -> str:
    permit.require(resource, action)
    # A key means the same schedule in every call, whichever resource the call is about.
    if permit.may("schedules"):
        tenant = permit.tenant_meant("schedules", tenant)
        if permit.may("schedules", tenant=tenant):
            permit.require(resource, action, tenant=tenant)
            return tenant
    meant = permit.locate(resource, action, tenant=tenant)
    if meant is None:
        raise lookup.not_found(check_key(key), tenant or "")
    return meant


def _locate_log(permit: Permit, key: str, tenant: str | None) -> str:
    return _locate(permit, "log", "read", key, tenant)


def _require_writer(permit: Permit, tenant: str | None) -> None:
    parts = filter(permit.has_own_rule, PARTS)
    if not any(permit.may(part, "create", "update", "delete", tenant=tenant) for part in parts):
        permit.require("schedules", "create", "update", tenant=tenant)


def _placed(permit: Permit, schedule: Schedule, tenant: str = "") -> Schedule:
    """The schedule in the person's tenant, unless it names one."""
    if not isinstance(schedule, Schedule):
        raise InvalidInput(f"expected a Schedule, not {schedule!r:.60}")
    resource = next(filter(permit.may, ("schedules", *PARTS)))
    meant = permit.tenant_meant(resource, schedule.tenant or tenant)
    return schedule if meant == schedule.tenant else replace(schedule, tenant=meant)
