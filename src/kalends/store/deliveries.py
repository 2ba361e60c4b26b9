"""kalends_deliveries: a row for each recipient and channel. The inbox is a view of these."""

from collections.abc import Sequence
from typing import NamedTuple

from kalends.db.session import Batch, Session
from kalends.instants import Micros
from kalends.store.filters import Where
from kalends.store.schema.notifications import IN_INBOX, UNREAD


class NewDelivery(NamedTuple):
    notification_id: int
    tenant: str
    recipient: str
    channel: str
    state: str
    attempts: int = 0
    cause: str | None = None
    run_id: int | None = None


class DeliveryRow(NamedTuple):
    id: int
    tenant: str
    recipient: str
    channel: str
    state: str
    attempts: int
    cause: str | None
    run_id: int | None
    finished_at: Micros | None
    read_at: Micros | None
    key: str
    accepted_at: Micros
    content: str


_NEW = Batch(
    "notification_id bigint, tenant text, recipient text, channel text, state text,"
    " attempts integer, cause text, run_id bigint"
)
_OWN_COLUMNS = ", ".join(f"page.{name}" for name in DeliveryRow._fields[:-3])
# SQLite uses a partial index only for a query that repeats the index's condition.
_UNDELIVERED = "state <> 'delivered'"
_NO_LIMIT = 2**63 - 1


def insert(session: Session, new: Sequence[NewDelivery]) -> None:
    columns = ", ".join(NewDelivery._fields)
    session.run_batch(
        f"""INSERT INTO kalends_deliveries ({columns}, finished_at)
        SELECT {columns}, CASE WHEN state <> 'pending' THEN {{now}} END FROM {{given}}""",
        _NEW,
        new,
    )


def find(
    session: Session, tenant: str, notification_id: int, recipient: str, channel: str
) -> DeliveryRow | None:
    where = Where().add("notification_id = :notification_id", notification_id=notification_id)
    where.add("recipient = :recipient AND channel = :channel", recipient=recipient, channel=channel)
    rows = _page(session, where.tenant(tenant, indexed=False), 1, None, with_content=True)
    return rows[0] if rows else None


def page(
    session: Session,
    notification_id: int | None,
    tenant: str | None,
    state: str | None,
    *,
    limit: int | None,
    after: int | None,
) -> list[DeliveryRow]:
    where = Where().add("notification_id = :notification_id", notification_id=notification_id)
    where.tenant(tenant, indexed=notification_id is None).add("state = :state", state=state)
    if notification_id is None and state not in (None, "delivered"):
        where.add(_UNDELIVERED)
    return _page(session, where, limit, after, with_content=False)


def record(session: Session, id: int, state: str, cause: str | None, *, tried: bool) -> None:
    """`delivered` is final, whatever a worker that lost its lease has to say."""
    session.run(
        f"""UPDATE kalends_deliveries SET state = :state, cause = :cause,
            attempts = attempts + :tried, finished_at = {"NULL" if state == "pending" else "{now}"}
        WHERE id = :id AND {_UNDELIVERED}""",
        id=id,
        state=state,
        cause=cause,
        tried=int(tried),
    )


def fail_abandoned(session: Session, most: int) -> int:
    """End pending deliveries whose run ended without a word: cancelled, or crashing its workers."""
    its_run = "FROM kalends_runs AS runs WHERE runs.id = kalends_deliveries.run_id"
    failed = session.run(
        f"""UPDATE kalends_deliveries SET state = 'failed', finished_at = {{now}},
            cause = 'its run is ' || coalesce((SELECT runs.state {its_run}), 'deleted')
        WHERE id {{in_query}} SELECT id FROM kalends_deliveries
            WHERE state = 'pending' AND {_UNDELIVERED}
                AND NOT EXISTS (SELECT 1 {its_run} AND runs.finished_at IS NULL)
            LIMIT :most {{skip_locked}}
        {{end}} RETURNING id""",
        most=most,
    )
    return len(failed)


def inbox(
    session: Session,
    tenant: str,
    recipient: str,
    *,
    unread_only: bool,
    limit: int | None,
    after: int | None,
) -> list[DeliveryRow]:
    where = _of(tenant, recipient, UNREAD if unread_only else IN_INBOX)
    return _page(session, where, limit, after, with_content=True)


def count_unread(session: Session, tenant: str, recipient: str) -> int:
    where = _of(tenant, recipient, UNREAD)
    sql = f"SELECT count(*) FROM kalends_deliveries WHERE {where}"
    return int(session.value(sql, **where.values))


def mark_read(session: Session, tenant: str, recipient: str, ids: list[int] | None) -> int:
    where = _of(tenant, recipient, UNREAD).add("id {in_ints:ids}", ids=ids)
    sql = f"UPDATE kalends_deliveries SET read_at = {{now}} WHERE {where} RETURNING id"
    return len(session.run(sql, **where.values))


def _of(tenant: str, recipient: str, condition: str) -> Where:
    where = Where(condition).add("recipient = :recipient", recipient=recipient)
    return where.tenant(tenant, indexed=False)


def _page(
    session: Session, where: Where, limit: int | None, after: int | None, *, with_content: bool
) -> list[DeliveryRow]:
    """Newest first."""
    where.add("id < :after", after=after)
    rows = session.run(
        f"""SELECT {_OWN_COLUMNS}, key, accepted_at, {"content" if with_content else "''"}
        FROM (SELECT * FROM kalends_deliveries WHERE {where} ORDER BY id DESC LIMIT :limit) AS page
        JOIN kalends_notifications ON kalends_notifications.id = page.notification_id
        ORDER BY page.id DESC""",
        limit=_NO_LIMIT if limit is None else limit,
        **where.values,
    )
    return list(map(DeliveryRow._make, rows))
