"""kalends_log: what became of each slot. Entries are added and pruned, never changed."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from kalends.db.session import Batch, Row, Session
from kalends.instants import Micros, to_datetime
from kalends.model.records import Occurrence, Outcome, Reason
from kalends.store.filters import Where


class Line(NamedTuple):
    schedule_id: int
    tenant: str
    schedule_key: str
    outcome: str
    reason: str | None
    due_at: Micros
    through: Micros
    coalesced: int
    exact: int
    note: str | None
    at: Micros
    run_id: int | None = None
    row_key: str | None = None
    """JSON."""
    manual: int = 0
    once: int | None = None


class LogFilter(NamedTuple):
    schedule_id: int | None = None
    tenant: str | None = None
    since: Micros | None = None
    until: Micros | None = None
    outcome: Outcome | None = None


_LINE = Batch(
    "schedule_id bigint, tenant text, schedule_key text, outcome text, reason text, due_at bigint,"
    " through bigint, coalesced integer, exact integer, note text, at bigint, run_id bigint,"
    " row_key text, manual integer, once integer"
)
_FIELDS = ", ".join(Line._fields)
_SELECT = """SELECT id, schedule_key, tenant, due_at, through, at, outcome, reason, run_id, row_key,
    coalesced, exact, manual, note FROM kalends_log"""


def append(session: Session, lines: Sequence[Line]) -> None:
    sql = f"INSERT INTO kalends_log ({_FIELDS}) SELECT {_FIELDS} FROM {{given}}"
    session.run_batch(sql, _LINE, lines)


def page(
    session: Session, wanted: LogFilter, *, limit: int, after: tuple[Micros, int] | None = None
) -> list[Occurrence]:
    """Newest first. `after` is the `due_at` and id of the entry before the page."""
    where = Where().add("schedule_id = :schedule_id", schedule_id=wanted.schedule_id)
    where.add("due_at >= :since", since=wanted.since).add("due_at <= :until", until=wanted.until)
    where.add("outcome = :outcome", outcome=wanted.outcome and wanted.outcome.value)
    if wanted.schedule_id is None:
        where.tenant(wanted.tenant)
    if wanted.outcome not in (None, Outcome.PRODUCED):
        where.add("outcome <> 'produced'")
    if after:
        where.add("due_at <= :due AND (due_at < :due OR id < :id)", due=after[0], id=after[1])
    sql = f"{_SELECT} WHERE {where} ORDER BY due_at DESC, id DESC LIMIT :limit"
    return [_occurrence(row) for row in session.run(sql, limit=limit, **where.values)]


def latest(
    session: Session, schedule_id: int, first: Micros, last: Micros, count: int
) -> list[Occurrence]:
    """The entries last written for a range of slots, in the order of their writing."""
    rows = session.run(
        f"""{_SELECT} WHERE schedule_id = :id AND due_at BETWEEN :first AND :last
        ORDER BY id DESC LIMIT :count""",
        id=schedule_id,
        first=first,
        last=last,
        count=count,
    )
    return [_occurrence(row) for row in reversed(rows)]


def due_at_of(session: Session, entry_id: int, tenant: str | None) -> Micros | None:
    where = Where().add("id = :id", id=entry_id).tenant(tenant, indexed=False)
    due_at: Micros | None = session.value(
        f"SELECT due_at FROM kalends_log WHERE {where}", **where.values
    )
    return due_at


def stretches_over(session: Session, schedule_id: int, instant: Micros) -> list[Occurrence]:
    """The nearest entries that begin before an instant and stand for it."""
    rows = session.run(
        f"""{_SELECT} WHERE schedule_id = :id AND through > due_at
            AND due_at < :instant AND through >= :instant ORDER BY due_at DESC LIMIT 10""",
        id=schedule_id,
        instant=instant,
    )
    return [_occurrence(row) for row in rows]


def produced_slots(session: Session, schedule_id: int, first: Micros, last: Micros) -> set[Micros]:
    sql = """SELECT due_at FROM kalends_log
        WHERE schedule_id = :id AND due_at BETWEEN :first AND :last AND once = 1"""
    return set(session.column(sql, id=schedule_id, first=first, last=last))


def prune(session: Session, before: Micros, after: Micros, most: int) -> list[Micros]:
    """Delete some entries made before an instant, but no schedule's last; returns their slots."""
    return session.column(
        """DELETE FROM kalends_log WHERE id {in_query}
            SELECT id FROM kalends_log AS old
            WHERE due_at >= :after AND due_at < :before AND at < :before AND (
                EXISTS (SELECT 1 FROM kalends_log AS newer
                    WHERE newer.schedule_id = old.schedule_id AND newer.due_at >= old.due_at
                        AND (newer.due_at > old.due_at OR newer.id > old.id))
                OR NOT EXISTS (SELECT 1 FROM kalends_schedules WHERE id = old.schedule_id))
            ORDER BY due_at LIMIT :most {skip_locked}
        {end} RETURNING due_at""",
        before=before,
        after=after,
        most=most,
    )


def _occurrence(row: Row) -> Occurrence:
    id, key, tenant, due_at, through, at, outcome, reason, run_id, row_key, *rest = row
    coalesced, exact, manual, note = rest
    return Occurrence(
        id,
        key,
        tenant,
        to_datetime(due_at),
        to_datetime(through),
        to_datetime(at),
        Outcome(outcome),
        Reason(reason) if reason else None,
        run_id,
        json.loads(row_key) if row_key else None,
        coalesced,
        bool(exact),
        bool(manual),
        note,
    )
