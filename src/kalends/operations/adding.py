"""Storing one-time runs."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import lru_cache, partial
from operator import attrgetter

from kalends.calendars import find_zone
from kalends.db.session import Row, Session
from kalends.errors import Conflict, InvalidInput, StateError
from kalends.instants import LATEST, Micros, duration, to_datetime, to_micros
from kalends.limits import check_key, check_tenant
from kalends.model.local_time import LocalTime
from kalends.model.runs import NewRun, Run, State, When
from kalends.model.targets import Target, as_target
from kalends.store import runs as store
from kalends.store.filters import Where
from kalends.store.runs import Request

_request = partial(tuple.__new__, Request)
_instant = lru_cache(maxsize=16)(to_datetime)  # A batch's runs mostly share their times.
_key_of = attrgetter("key")
_MOVABLE = (State.SCHEDULED, State.CANCELLED, State.EXPIRED, State.FAILED)


def request_for(new: NewRun, trace: str | None = None) -> Request:
    """Check a caller's run."""
    if not isinstance(new, NewRun):
        raise InvalidInput(f"add_many takes NewRun values, not {new!r:.60}")
    target, at, key, tenant = new.target, new.at, new.key, new.tenant
    if type(target) is not Target:
        target = _task_target(target)
    due, is_relative = (0, 1) if at is None else _moment(at, "at")
    expiry = (None, 0) if new.expires is None else _expiry(new.expires, due, is_relative)
    local, zone = None, None
    if isinstance(at, LocalTime):
        local, zone = at.to_text(), find_zone(at.zone).key
    if key is not None:
        check_key(key)
    elif new.replace:
        raise InvalidInput("replace=True needs the key of the run to replace")
    if tenant != "":
        check_tenant(tenant)
    named = (target.name, target.payload, tenant, key, local, zone, trace)
    return _request(named + expiry + (1 if new.replace else 0, due, is_relative))


def check_expiries(session: Session, requests: Sequence[Request]) -> None:
    """Compare the expiries that are instants with the due times that count from now."""
    now = None
    for request in requests:
        if request.expires and request.due_is_relative and not request.expires_is_relative:
            now = now or session.now()
            _check_order(now + request.due, request.expires)


def add(session: Session, requests: Sequence[Request]) -> list[Run]:
    """Store the runs, and return each, or the one that already has its key."""
    check_expiries(session, requests)
    if not any(map(_key_of, requests)):
        return list(map(_as_run, store.insert(session, requests), requests))

    rows = store.insert_keyed(session, requests)
    unkeyed = (row[:2] for row in rows if row[3] is None)
    fresh = {(tenant, key): (id, at) for id, at, tenant, key in rows if key is not None}
    taken = {(r.tenant, r.key) for r in requests if r.key is not None} - fresh.keys()
    known = {(run.tenant, run.key): run for run in store.by_keys(session, list(taken))}
    runs = []
    for request in requests:
        name = (request.tenant, request.key)
        if request.key is None:
            run = _as_run(next(unkeyed), request)
        elif name in fresh:
            run = known[name] = _as_run(fresh.pop(name), request)
        elif name not in known:  # Its holder was deleted between the two statements.
            run = known[name] = add(session, [request])[0]
        elif request.replaces:
            run = known[name] = restart(session, store.with_id(known[name].id), request)
        else:
            run = _same_as(known[name], request)
        runs.append(run)
    return runs


def restart(session: Session, where: Where, request: Request) -> Run:
    found = store.find(session, where, lock=True)
    if found is None:
        raise Conflict(f"the run with the key {request.key!r} was deleted meanwhile: try again")
    check_movable(*found)
    return store.restart(session, found[0].id, request)


def check_movable(run: Run, has_lapsed: bool) -> None:
    if run.state not in _MOVABLE and not has_lapsed:
        way_out = "add a new run" if run.state is State.SUCCEEDED else "wait for it to end"
        raise StateError(f"run {run.id} is {run.state}, so it cannot be moved: {way_out}")


def _same_as(run: Run, request: Request) -> Run:
    stored = Target(run.task, json.dumps(run.arguments))
    if stored != Target(request.task, request.arguments):
        raise Conflict(
            f"the key {request.key!r} belongs to run {run.id}, which has another target: "
            "use another key, or replace=True"
        )
    return run


def _as_run(inserted: Row, request: Request) -> Run:
    id, now = inserted
    task, arguments, tenant, key, local, _, _, expires, is_delay, _, due, relative = request
    return Run(
        id,
        key,
        tenant,
        task,
        {} if arguments == "{}" else json.loads(arguments),
        State.SCHEDULED,
        _instant(now),
        _instant(due + relative * now),
        None if expires is None else _instant(expires + is_delay * now),
        LocalTime.from_text(local) if local else None,
        [],
    )


def _task_target(value: object) -> Target:
    target = as_target(value)  # type: ignore[arg-type]
    if not isinstance(target, Target):
        raise InvalidInput(
            f"a template is for schedules: to make one row of {target.name}, create it"
        )
    return target


def _moment(when: When, what: str) -> tuple[Micros, int]:
    """An instant or a delay, and 1 if it is a delay."""
    if isinstance(when, timedelta):
        return duration(when, what, least=None), 1
    if not isinstance(when, datetime | LocalTime):
        raise InvalidInput(
            f"{what} must be an aware datetime, a timedelta or a LocalTime, not {when!r:.60}"
        )
    return to_micros(when.instant if isinstance(when, LocalTime) else when, what), 0


def _expiry(expires: When, due: Micros, due_is_relative: int) -> tuple[Micros, int]:
    moment, is_delay = _moment(expires, "expires")
    if is_delay:
        if moment < 0:
            raise InvalidInput(f"expires, {expires}, is before the run is due")
        if due + moment > LATEST:
            raise InvalidInput(f"expires, {expires} after the run is due, is past the year 9998")
        return due + moment, due_is_relative
    if not due_is_relative:
        _check_order(due, moment)
    return moment, 0


def _check_order(due: Micros, expires: Micros) -> None:
    if expires < due:
        raise InvalidInput(
            f"expires, {to_datetime(expires).isoformat()}, is before the run is due, "
            f"{to_datetime(due).isoformat()}"
        )
