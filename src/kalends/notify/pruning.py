"""A hub's part in the workers' pruning."""

from collections.abc import Callable, Iterator

from kalends.db.database import Database
from kalends.db.session import Session
from kalends.instants import DAY, Micros
from kalends.store import deliveries, notifications

KEYS_ARE_KEPT = 400 * DAY

_BATCH = 500


def prune(db: Database, retention: Micros | None) -> Iterator[None]:
    """Yields between batches, so that the caller can rest, or stop."""
    yield from _until_done(db, deliveries.fail_abandoned)
    if retention is not None:
        yield from _until_done(db, lambda s, most: notifications.age(s, s.now() - retention, most))
        yield from _until_done(
            db, lambda s, most: notifications.forget(s, s.now() - KEYS_ARE_KEPT, most)
        )


def _until_done(db: Database, batch: Callable[[Session, int], int]) -> Iterator[None]:
    count = _BATCH
    while count == _BATCH:
        with db.transaction() as session:
            count = batch(session, _BATCH)
        yield
