"""kalends_notifications: each accepted key, and for a while its content."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from kalends.db.dialect import POSTGRES
from kalends.db.session import Batch, Session
from kalends.errors import StoreUnavailable
from kalends.instants import Micros
from kalends.store.schema.notifications import UNREAD

_NEW = Batch("tenant text, key text, content text")
_HAS_DELIVERY = """EXISTS (SELECT 1 FROM kalends_deliveries
    WHERE notification_id = kalends_notifications.id AND (%s))"""
_PENDING = "state = 'pending'"
_LOCK_NOT_AVAILABLE = "55P03"


class KeyIsHeld(Exception):
    """An open transaction has inserted one of the keys, and may yet commit or roll back."""


@contextmanager
def without_waiting(session: Session) -> Iterator[None]:
    """Within a transaction: raise `KeyIsHeld` where `insert` would wait for another one."""
    if session.dialect is POSTGRES:  # SQLite has one writer at a time.
        session.run("SET LOCAL lock_timeout = '50ms'")
    try:
        yield
    except StoreUnavailable as error:
        if getattr(error.__cause__, "sqlstate", None) == _LOCK_NOT_AVAILABLE:
            raise KeyIsHeld from None
        raise


def insert(session: Session, new: Sequence[tuple[str, str, str]]) -> dict[tuple[str, str], int]:
    """Store each (tenant, key, content) whose key is free, and return the ids of those."""
    rows = session.run_batch(
        """INSERT INTO kalends_notifications (tenant, key, content, accepted_at)
        SELECT tenant, key, content, {now} FROM {given} WHERE TRUE
        ON CONFLICT (tenant, key) DO NOTHING RETURNING tenant, key, id""",
        _NEW,
        sorted(new),  # Two batches that share keys then wait in one order, and cannot deadlock.
    )
    return {(tenant, key): id for tenant, key, id in rows}


def id_of(session: Session, tenant: str, key: str) -> int | None:
    sql = "SELECT id FROM kalends_notifications WHERE tenant = :tenant AND key = :key"
    found: int | None = session.value(sql, tenant=tenant, key=key)
    return found


def age(session: Session, before: Micros, most: int) -> int:
    """Keep just the key of some old notifications, unless one is pending or unread somewhere."""
    rows = session.run(
        f"""UPDATE kalends_notifications SET aged = 1,
            content = CASE WHEN {_HAS_DELIVERY % f"{_PENDING} OR {UNREAD}"} THEN content END
        WHERE id {{in_query}} SELECT id FROM kalends_notifications
            WHERE aged = 0 AND accepted_at < :before LIMIT :most {{skip_locked}} {{end}}
        RETURNING id, content IS NULL""",
        before=before,
        most=most,
    )
    _delete_deliveries(session, [id for id, is_emptied in rows if is_emptied])
    return len(rows)


def forget(session: Session, before: Micros, most: int) -> int:
    """Delete some aged notifications, which frees their keys."""
    ids = session.column(
        f"""DELETE FROM kalends_notifications WHERE id {{in_query}}
            SELECT id FROM kalends_notifications
            WHERE aged = 1 AND accepted_at < :before AND NOT {_HAS_DELIVERY % _PENDING}
            LIMIT :most {{skip_locked}}
        {{end}} RETURNING id""",
        before=before,
        most=most,
    )
    _delete_deliveries(session, ids)
    return len(ids)


def _delete_deliveries(session: Session, ids: list[int]) -> None:
    if ids:
        session.run("DELETE FROM kalends_deliveries WHERE notification_id {in_ints:ids}", ids=ids)
