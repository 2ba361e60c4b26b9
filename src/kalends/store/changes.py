"""kalends_changes: who changed a schedule, when, and what its timing was before."""

from collections.abc import Sequence
from typing import NamedTuple

from kalends.db.session import Batch, Session
from kalends.instants import Micros, to_datetime
from kalends.model.records import Change
from kalends.store.filters import Where


class Noted(NamedTuple):
    schedule_id: int
    tenant: str
    schedule_key: str
    at: Micros
    cursor: Micros
    who: str
    action: str
    detail: str
    former_timing: str | None


_NOTED = Batch(
    "schedule_id bigint, tenant text, schedule_key text, at bigint, cursor bigint, who text,"
    " action text, detail text, former_timing text"
)
_FIELDS = ", ".join(Noted._fields)
_OF_KEY = "tenant = :tenant AND schedule_key = :key"


def append(session: Session, changes: Sequence[Noted]) -> None:
    sql = f"INSERT INTO kalends_changes ({_FIELDS}) SELECT {_FIELDS} FROM {{given}}"
    session.run_batch(sql, _NOTED, changes)


def page(session: Session, tenant: str, key: str, *, limit: int, after: int | None) -> list[Change]:
    where = Where().add(_OF_KEY, tenant=tenant, key=key).add("id < :after", after=after)
    rows = session.run(
        f"""SELECT id, at, who, action, detail FROM kalends_changes WHERE {where}
        ORDER BY id DESC LIMIT :limit""",
        limit=limit,
        **where.values,
    )
    return [Change(id, to_datetime(at), *rest) for id, at, *rest in rows]


def last(session: Session, tenant: str, key: str) -> Noted | None:
    """The latest change under a key, though its schedule may have been deleted."""
    sql = f"SELECT {_FIELDS} FROM kalends_changes WHERE {_OF_KEY} ORDER BY id DESC LIMIT 1"
    return next(map(Noted._make, session.run(sql, tenant=tenant, key=key)), None)


def deletion_since(session: Session, tenant: str, key: str, instant: Micros) -> Noted | None:
    """The end of the schedule that had a key at an instant, if it was deleted."""
    sql = f"""SELECT {_FIELDS} FROM kalends_changes
        WHERE {_OF_KEY} AND action = 'deleted' AND at >= :instant ORDER BY id LIMIT 1"""
    return next(map(Noted._make, session.run(sql, tenant=tenant, key=key, instant=instant)), None)


def former_timings(
    session: Session, tenant: str, key: str, schedule_id: int
) -> list[tuple[str, Micros, Micros]]:
    """Oldest first: a timing, when it was replaced, and after when its successor's slots count."""
    rows = session.run(
        f"""SELECT former_timing, at, cursor FROM kalends_changes
        WHERE {_OF_KEY} AND schedule_id = :id AND former_timing IS NOT NULL ORDER BY id""",
        tenant=tenant,
        key=key,
        id=schedule_id,
    )
    return [(timing, at, cursor) for timing, at, cursor in rows]


def prune(session: Session, before: Micros, most: int) -> int:
    # Ids grow with time, so the oldest changes are the first rows.
    deleted = session.run(
        """DELETE FROM kalends_changes WHERE at < :before AND id {in_query}
            SELECT id FROM kalends_changes ORDER BY id LIMIT :most {end} RETURNING id""",
        before=before,
        most=most,
    )
    return len(deleted)
