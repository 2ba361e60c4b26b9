"""kalends_workers and kalends_abilities: who is running, and what their code has."""

import json
from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

from kalends.db.session import Batch, Session
from kalends.instants import DAY, Micros, to_datetime
from kalends.model.records import WorkerInfo

Need: TypeAlias = Literal["provider", "entity", "declared"]
"""What a schedule may need of a worker. Each is a column of kalends_schedules."""
Kind: TypeAlias = Need | Literal["task"]


class Vitals(NamedTuple):
    id: int
    lease: Micros
    stalled_for: Micros = 0
    running: int = 0
    stuck: int = 0


_ABILITIES = Batch("worker_id bigint, kind text, name text")
_LIVE_HAS = """EXISTS (SELECT 1 FROM kalends_abilities AS has
    JOIN kalends_workers AS worker ON worker.id = has.worker_id
    WHERE has.kind = '%s' AND has.name = %s AND worker.live_until >= {now})"""


def register(
    session: Session,
    vitals: Vitals,
    host: str,
    pid: int,
    queues: list[str],
    abilities: Iterable[tuple[Kind, str]],
) -> None:
    session.run(
        """INSERT INTO kalends_workers
            (id, started_at, seen_at, live_until, progress_at, pid, running, stuck, host, queues)
        VALUES (:id, {now}, {now}, {now}, {now}, :pid, 0, 0, :host, :queues)
        ON CONFLICT (id) DO UPDATE SET queues = excluded.queues""",
        id=vitals.id,
        pid=pid,
        host=host,
        queues=queues,
    )
    beat(session, vitals)
    session.run("DELETE FROM kalends_abilities WHERE worker_id = :id", id=vitals.id)
    session.run_batch(
        "INSERT INTO kalends_abilities SELECT kind, name, worker_id FROM {given}",
        _ABILITIES,
        [(vitals.id, *ability) for ability in abilities],
    )


def beat(session: Session, vitals: Vitals) -> bool:
    """Record a sign of life. False if the worker has been forgotten, and must register again."""
    return bool(
        session.run(
            """UPDATE kalends_workers SET seen_at = {now}, live_until = {now} + :lease,
                progress_at = {now} - :stalled_for, running = :running, stuck = :stuck
            WHERE id = :id RETURNING id""",
            **vitals._asdict(),
        )
    )


def forget(session: Session, ids: list[int]) -> None:
    session.run("DELETE FROM kalends_workers WHERE id {in_ints:ids}", ids=ids)
    session.run("DELETE FROM kalends_abilities WHERE worker_id {in_ints:ids}", ids=ids)


def forget_long_dead(session: Session) -> None:
    sql = f"SELECT id FROM kalends_workers WHERE live_until < {{now}} - {DAY} {{skip_locked}}"
    if ids := session.column(sql):
        forget(session, ids)


def everyone(session: Session) -> list[WorkerInfo]:
    rows = session.run(
        """SELECT id, host, pid, queues, started_at, seen_at, progress_at, live_until >= {now},
            running, stuck FROM kalends_workers ORDER BY started_at DESC"""
    )
    return [
        WorkerInfo(
            id,
            host,
            pid,
            tuple(json.loads(queues)),
            to_datetime(started_at),
            to_datetime(seen_at),
            to_datetime(progress_at),
            bool(live),
            running,
            stuck,
        )
        for id, host, pid, queues, started_at, seen_at, progress_at, live, running, stuck in rows
    ]


def any_live(session: Session) -> bool:
    return bool(session.run("SELECT 1 FROM kalends_workers WHERE live_until >= {now} LIMIT 1"))


def any_live_has(session: Session, kind: Kind, name: str) -> bool:
    return bool(session.value(f"SELECT {_LIVE_HAS % (kind, ':name')}", name=name))


def had_by_the_living(session: Session, kind: Kind) -> set[str]:
    sql = f"""SELECT DISTINCT name FROM kalends_abilities AS ability
        WHERE kind = '{kind}' AND {_LIVE_HAS % (kind, "ability.name")}"""
    return set(session.column(sql))


def unmet(session: Session, need: Need) -> list[str]:
    """What some schedule needs and no live worker has."""
    # Steps from each value to the next, as there are few values among many schedules.
    return session.column(
        f"""WITH RECURSIVE needed (name) AS (
            SELECT min({need}) FROM kalends_schedules WHERE {need} IS NOT NULL
            UNION ALL
            SELECT (SELECT min({need}) FROM kalends_schedules WHERE {need} > needed.name)
            FROM needed WHERE needed.name IS NOT NULL
        )
        SELECT name FROM needed
        WHERE name IS NOT NULL AND NOT {_LIVE_HAS % (need, "needed.name")}"""
    )
