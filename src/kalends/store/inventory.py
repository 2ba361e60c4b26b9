"""The targets of many runs, without the rest of their rows."""

from typing import NamedTuple

from kalends.db.session import Session
from kalends.instants import Micros


class Brief(NamedTuple):
    id: int
    task: str
    arguments: str
    state: str


_SELECT = f"SELECT {', '.join(Brief._fields)} FROM kalends_runs"


def pending_runs(session: Session, after: int, most: int) -> list[Brief]:
    """The runs that have not ended, and the failed ones, which someone may retry."""
    rows = session.run(
        f"""{_SELECT}
        WHERE id > :after AND (finished_at IS NULL OR state = 'failed') ORDER BY id LIMIT :most""",
        after=after,
        most=most,
    )
    return list(map(Brief._make, rows))


def cancelled_since(session: Session, tenant: str, since: Micros) -> set[Brief]:
    sql = f"{_SELECT} WHERE finished_at >= :since AND state = 'cancelled' AND tenant = :tenant"
    return set(map(Brief._make, session.run(sql, since=since, tenant=tenant)))
