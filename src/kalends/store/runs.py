"""kalends_runs, as callers use it: adding, reading and changing runs."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from kalends.db.session import Batch, Row, Session
from kalends.instants import Micros, maybe_datetime, to_datetime
from kalends.model.local_time import LocalTime
from kalends.model.runs import AttemptError, Run, State
from kalends.store.filters import Where


class Request(NamedTuple):
    """A one-time run to store. A relative time counts from the database's clock."""

    task: str
    arguments: str
    tenant: str
    key: str | None
    local: str | None
    zone: str | None
    trace: str | None
    expires: Micros | None
    expires_is_relative: int
    replaces: int
    due: Micros
    due_is_relative: int


class Produced(NamedTuple):
    """A run that belongs to a schedule, or that follows from one that does."""

    task: str
    arguments: str
    tenant: str
    schedule_id: int | None
    schedule_key: str | None
    zone: str | None
    slot: Micros | None
    previous_slot: Micros | None
    coalesced: int | None
    origin: str | None
    due_at: Micros


_REQUEST = Batch(
    "task text, arguments text, tenant text, key text, local text, zone text, trace text,"
    " expires bigint, expires_is_relative integer, replaces integer, due bigint,"
    " due_is_relative integer"
)
_RESTART = Batch("id bigint, " + ", ".join(" ".join(column) for column in _REQUEST.columns))
_DUE = "given.due + given.due_is_relative * {now}"
_EXPIRES = "given.expires + given.expires_is_relative * {now}"
_INSERT = f"""INSERT INTO kalends_runs
    (task, arguments, tenant, key, local, zone, trace, created_at, due_at, ready_at, expires_at)
SELECT task, arguments, tenant, key, local, zone, trace, {{now}}, {_DUE}, {_DUE}, {_EXPIRES}
FROM {{given}} WHERE TRUE"""
# DO NOTHING, because a unique violation would abort a caller's PostgreSQL transaction.
_INSERT_KEYED = f"""{_INSERT} ON CONFLICT (tenant, key) WHERE key IS NOT NULL DO NOTHING
RETURNING id, created_at, tenant, key"""

_PRODUCED = Batch(
    "task text, arguments text, tenant text, schedule_id bigint, schedule_key text, zone text,"
    " slot bigint, previous_slot bigint, coalesced integer, origin text, due_at bigint"
)
_KEYS = Batch("tenant text, key text")

_COLUMNS = """id, key, tenant, task, arguments, state, created_at, due_at, expires_at, local,
    errors, attempts, started_at, finished_at, schedule_key, slot, stuck"""
_UNCLAIMED = "token = NULL, lease_until = NULL, interrupted = NULL, stuck = NULL"
_CANCEL = f"state = 'cancelled', finished_at = {{now}}, ready_at = NULL, {_UNCLAIMED}"


def insert(session: Session, requests: Sequence[Request]) -> list[Row]:
    """For runs with no key: each one's id and creation time, in the order given."""
    session.made_work = True
    return session.insert(_INSERT, _REQUEST, requests)


def insert_keyed(session: Session, requests: Sequence[Request]) -> list[Row]:
    """The same, with its tenant and key, for each run whose key was free or None."""
    session.made_work = True
    return sorted(session.run_batch(_INSERT_KEYED, _REQUEST, requests))


def insert_produced(session: Session, runs: Sequence[Produced]) -> list[int]:
    """The new runs' ids, in the order given."""
    session.made_work |= bool(runs)
    columns = ", ".join(Produced._fields)
    rows = session.run_batch(
        f"""INSERT INTO kalends_runs ({columns}, ready_at, created_at)
        SELECT {columns}, due_at, {{now}} FROM {{given}} RETURNING id""",
        _PRODUCED,
        runs,
    )
    return sorted(row[0] for row in rows)


def restart(session: Session, run_id: int, request: Request) -> Run:
    """Give a run the request's target and times, with no attempt spent and no claim."""
    session.made_work = True
    session.run_batch(
        f"""UPDATE kalends_runs SET state = 'scheduled', task = given.task,
            arguments = given.arguments, local = given.local, due_at = {_DUE}, ready_at = {_DUE},
            zone = CASE WHEN schedule_id IS NULL THEN given.zone ELSE kalends_runs.zone END,
            expires_at = {_EXPIRES}, attempts = 0, lost = 0, started_at = NULL, finished_at = NULL,
            waiting_since = NULL, {_UNCLAIMED}
        FROM {{given}} WHERE kalends_runs.id = given.id""",
        _RESTART,
        [(run_id, *request)],
    )
    return by_ids(session, [run_id])[0]


def with_id(run_id: int) -> Where:
    return Where().add("id = :id", id=run_id)


def with_key(key: str) -> Where:
    return Where().add("key = :key", key=key)


def find(session: Session, where: Where, *, lock: bool = False) -> tuple[Run, bool] | None:
    """One run, and whether it is running on a lease that has lapsed."""
    rows = session.run(
        f"SELECT {_COLUMNS}, lease_until < {{now}} FROM kalends_runs WHERE {where}"
        + (" {for_update}" if lock else ""),
        **where.values,
    )
    return (_run(rows[0][:-1]), bool(rows[0][-1])) if rows else None


def by_ids(session: Session, ids: list[int]) -> list[Run]:
    sql = f"SELECT {_COLUMNS} FROM kalends_runs WHERE id {{in_ints:ids}} ORDER BY id"
    return [_run(row) for row in session.run(sql, ids=ids)]


def ready_at(session: Session, run_id: int) -> Micros | None:
    """When a scheduled run's next attempt may start."""
    at: Micros | None = session.value("SELECT ready_at FROM kalends_runs WHERE id = :id", id=run_id)
    return at


def by_keys(session: Session, keys: Sequence[tuple[str, str]]) -> list[Run]:
    columns = ", ".join(f"runs.{column.strip()}" for column in _COLUMNS.split(","))
    sql = f"""SELECT {columns} FROM {{given}} CROSS JOIN kalends_runs AS runs
        WHERE runs.tenant = given.tenant AND runs.key = given.key"""
    return [_run(row) for row in session.run_batch(sql, _KEYS, keys)]


def cancel(session: Session, where: Where) -> list[int | None]:
    """Cancel the runs, and return the schedule of each."""
    sql = f"UPDATE kalends_runs SET {_CANCEL} WHERE {where} RETURNING schedule_id"
    return session.column(sql, **where.values)


def cancel_unstarted(session: Session, schedule_ids: list[int]) -> None:
    where = Where("finished_at IS NULL", "state = 'scheduled'", "attempts = 0")
    where.add("(origin IS NULL OR origin <> 'step')")
    cancel(session, where.add("schedule_id {in_ints:ids}", ids=schedule_ids))


def interrupt(session: Session, run_id: int) -> None:
    session.run("UPDATE kalends_runs SET interrupted = 1 WHERE id = :id", id=run_id)


def delete(session: Session, run_id: int) -> None:
    session.run("DELETE FROM kalends_runs WHERE id = :id", id=run_id)


def prune(session: Session, before: Micros, after: Micros, most: int) -> list[Micros]:
    """Delete some runs that ended in [after, before), failures apart; returns when each ended."""
    return session.column(
        """DELETE FROM kalends_runs WHERE id {in_query}
            SELECT id FROM kalends_runs
            WHERE finished_at >= :after AND finished_at < :before AND state <> 'failed'
            ORDER BY finished_at LIMIT :most {skip_locked}
        {end} RETURNING finished_at""",
        before=before,
        after=after,
        most=most,
    )


def _run(row: Row) -> Run:
    id, key, tenant, task, arguments, state, created_at, due_at, expires_at, local, *rest = row
    errors, attempts, started_at, finished_at, schedule_key, slot, stuck = rest
    return Run(
        id,
        key,
        tenant,
        task,
        json.loads(arguments),
        State(state),
        to_datetime(created_at),
        to_datetime(due_at),
        maybe_datetime(expires_at),
        LocalTime.from_text(local) if local else None,
        AttemptError.from_lines(errors or ""),
        attempts + (state in (State.RUNNING, State.WAITING)),
        maybe_datetime(started_at),
        maybe_datetime(finished_at),
        schedule_key,
        maybe_datetime(slot),
        bool(stuck),
    )
