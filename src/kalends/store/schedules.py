"""kalends_schedules. Every write that moves a cursor is guarded by the row's version."""

from collections.abc import Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from kalends.db.session import Batch, Session
from kalends.instants import HOUR, Micros
from kalends.planning.ledger import Ledger
from kalends.store.filters import Where
from kalends.store.workers import Need

GIVE_UP_AFTER = HOUR
"""How long running workers must all lack something before it counts as gone."""


class Progress(NamedTuple):
    """The columns that change as a schedule is dealt with."""

    id: int
    version: int
    cursor: Micros
    next_at: Micros | None
    memo: str | None
    status: str
    wake_at: Micros | None
    held_since: Micros | None
    last_at: Micros | None
    runs_created: int
    failures: int
    note: str | None


class Stored(NamedTuple):
    """A whole row."""

    id: int
    version: int
    cursor: Micros
    next_at: Micros | None
    memo: str | None
    status: str
    wake_at: Micros | None
    held_since: Micros | None
    last_at: Micros | None
    runs_created: int
    failures: int
    note: str | None
    retired_for_good: int | None
    paused_at: Micros | None
    lacking_since: Micros | None
    created_at: Micros
    tenant: str
    name: str
    task: str | None
    entity: str | None
    arguments: str
    timing: str
    provider: str | None
    lists: str | None
    declared: str | None
    declarations: str | None
    key: str

    @property
    def ledger(self) -> Ledger:
        return Ledger.read(self.cursor, self.next_at, self.memo)

    @property
    def progress(self) -> Progress:
        return Progress._make(_progress_of(self))


class Reach(NamedTuple):
    """Which schedules a worker can produce."""

    worker_id: int
    providers: list[str]
    entities: list[str]


def _batch(fields: Sequence[str]) -> Batch:
    is_text = {name: kind in (str, str | None) for name, kind in Stored.__annotations__.items()}
    return Batch(", ".join(f"{name} {'text' if is_text[name] else 'bigint'}" for name in fields))


def _update_sql(fields: Sequence[str]) -> str:
    assignments = ", ".join(f"{name} = given.{name}" for name in fields[2:])
    return f"""UPDATE kalends_schedules SET version = given.version + 1, {assignments}
    FROM {{given}} WHERE kalends_schedules.id = given.id
        AND kalends_schedules.version = given.version
    RETURNING kalends_schedules.id"""


_stored = partial(tuple.__new__, Stored)
_progress_of = itemgetter(*map(Stored._fields.index, Progress._fields))
_SELECT = f"SELECT {', '.join(Stored._fields)} FROM kalends_schedules"
_NEW, _WHOLE, _PROGRESS = map(_batch, (Stored._fields[1:], Stored._fields, Progress._fields))
_UPDATE_WHOLE, _UPDATE_PROGRESS = map(_update_sql, (Stored._fields, Progress._fields))
_ASIDE = Batch("id bigint, version bigint, length bigint")

IN_REACH = f"""(provider IS NULL OR provider {{in_texts:providers}})
    AND (entity IS NULL OR entity {{in_texts:entities}}
        OR lacking_since <= {{now}} - {GIVE_UP_AFTER})
    AND (declared IS NULL OR EXISTS (SELECT 1 FROM kalends_abilities AS has
        WHERE kind = 'declared' AND has.name = declared AND worker_id = :worker_id))"""


def insert(session: Session, rows: Sequence[Stored]) -> dict[tuple[str, str], int]:
    """The new ids, by tenant and key. A row whose key has just been taken is left out."""
    session.made_work |= bool(rows)
    columns = ", ".join(Stored._fields[1:])
    inserted = session.run_batch(
        f"""INSERT INTO kalends_schedules ({columns}) SELECT {columns} FROM {{given}} WHERE TRUE
        ON CONFLICT (tenant, key) DO NOTHING RETURNING tenant, key, id""",
        _NEW,
        [row[1:] for row in rows],
    )
    return {(tenant, key): id for tenant, key, id in inserted}


def replace(session: Session, rows: Sequence[Stored]) -> None:
    """Write back rows that this transaction has locked."""
    session.made_work |= bool(rows)
    session.run_batch(_UPDATE_WHOLE, _WHOLE, rows)


def advance(session: Session, rows: Sequence[Progress]) -> set[int]:
    """Write progress where the version is still the one that was read; returns those ids."""
    return {row[0] for row in session.run_batch(_UPDATE_PROGRESS, _PROGRESS, rows)}


def select(
    session: Session, where: Where, *, limit: int | None = None, lock: bool = False
) -> list[Stored]:
    # In one order, so that two callers who lock many rows do not deadlock.
    sql = f"{_SELECT} WHERE {where} ORDER BY tenant, key"
    sql += (f" LIMIT {limit:d}" if limit else "") + (" {for_update}" if lock else "")
    return list(map(_stored, session.run(sql, **where.values)))


def named(tenant: str, keys: list[str]) -> Where:
    return Where().add("tenant = :tenant AND key {in_texts:keys}", tenant=tenant, keys=keys)


def using_lists(tenant: str) -> Where:
    return Where("lists IS NOT NULL").add("tenant = :tenant", tenant=tenant)


def declared_among(session: Session, digests: list[str]) -> list[str]:
    sql = "SELECT declared FROM kalends_schedules WHERE declared {in_texts:digests}"
    return session.column(sql, digests=digests)


def delete(session: Session, ids: list[int]) -> None:
    session.run("DELETE FROM kalends_schedules WHERE id {in_ints:ids}", ids=ids)


def lock_due(session: Session, reach: Reach, most: int) -> list[Stored]:
    sql = f"""{_SELECT} WHERE wake_at <= {{now}} AND {IN_REACH}
        ORDER BY wake_at LIMIT :most {{skip_locked}}"""
    return list(map(_stored, session.run(sql, most=most, **reach._asdict())))


def set_aside(session: Session, rows: Sequence[Stored], length: Micros) -> None:
    """Keep other workers from these rows for a while, if they are unchanged; 0 gives them back."""
    session.run_batch(
        """UPDATE kalends_schedules SET wake_at = {now} + given.length FROM {given}
        WHERE kalends_schedules.id = given.id AND kalends_schedules.version = given.version""",
        _ASIDE,
        [(row.id, row.version, length) for row in rows],
    )


def wake_held(session: Session, schedule_ids: Sequence[int | None]) -> bool:
    """Some of these schedules' work has ended: have any that wait for it looked at now.

    One that is locked is passed over, and is looked at again shortly in any case.
    """
    ids = list(set(filter(None, schedule_ids)))
    woken = ids and session.run(
        """UPDATE kalends_schedules SET wake_at = {now} WHERE id {in_query}
            SELECT id FROM kalends_schedules
            WHERE held_since IS NOT NULL AND id {in_ints:ids} AND status = 'active' {skip_locked}
        {end} RETURNING id""",
        ids=ids,
    )
    session.made_work |= bool(woken)
    return bool(woken)


def restart_orphans_hour(session: Session, worker_id: int) -> None:
    """Time in which no worker ran does not count towards orphaning a declared schedule."""
    session.run(
        """UPDATE kalends_schedules SET lacking_since = {now} WHERE id {in_query}
            SELECT id FROM kalends_schedules
            WHERE lacking_since IS NOT NULL AND declared IS NOT NULL AND status = 'active'
                AND NOT EXISTS (SELECT 1 FROM kalends_workers
                    WHERE id <> :worker_id AND live_until >= {now}) {skip_locked}
        {end}""",
        worker_id=worker_id,
    )


def wake_zoned(session: Session) -> None:
    """Have every schedule outside UTC armed again."""
    session.made_work = True
    session.run(
        """UPDATE kalends_schedules SET wake_at = {now} WHERE id {in_query}
            SELECT id FROM kalends_schedules
            WHERE wake_at > {now} AND provider IS NULL AND timing LIKE '%"zone":%' {skip_locked}
        {end}"""
    )


def lock_misjudged(session: Session, unmet: Mapping[Need, list[str]], most: int) -> list[Stored]:
    """Rows whose status does not fit what the live workers lack."""
    lacks = {need: f"({need} IS NOT NULL AND {need} {{in_texts:{need}}})" for need in unmet}
    is_overdue = f"lacking_since <= {{now}} - {GIVE_UP_AFTER}"
    is_blocked = f"{lacks['provider']} AND NOT {lacks['declared']}"
    newly_lacking = [
        f"{lacks[need]} AND lacking_since IS NULL AND status = 'active'"
        for need, names in unmet.items()
        if names
    ]
    changed = f"""lacking_since IS NOT NULL AND (NOT ({" OR ".join(lacks.values())})
        OR status = 'active' AND ({is_blocked} OR {lacks["declared"]} AND {is_overdue})
        OR status = 'blocked' AND ({is_overdue} OR NOT ({is_blocked}))
        OR status = 'orphaned' AND NOT {lacks["declared"]})"""
    values: dict[str, object] = {str(need): names for need, names in unmet.items()}
    rows: dict[int, Stored] = {}
    for condition in (changed, *newly_lacking):
        sql = f"{_SELECT} WHERE {condition} LIMIT :most {{skip_locked}}"
        found = session.run(sql, most=most - len(rows), **values)
        rows.update((row[0], _stored(row)) for row in found)
    return list(rows.values())
