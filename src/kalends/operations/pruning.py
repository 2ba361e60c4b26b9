"""Deleting what retention no longer keeps, a small batch at a time."""

from collections.abc import Iterator

from kalends.db.database import Database
from kalends.instants import EARLIEST, duration
from kalends.model.policies import Retention
from kalends.store import changes, log, meta, runs, workers

_BATCH = 1_000


def prune(db: Database, retention: Retention) -> Iterator[None]:
    """Yields between batches, so that the caller can rest, or stop."""
    with db.transaction() as session:
        now = session.now()
        workers.forget_long_dead(session)
    if retention.runs is not None:
        before = now - duration(retention.runs, "runs", least=0)
        deleted = [EARLIEST] * _BATCH
        while len(deleted) == _BATCH:
            # Each batch starts where the last ended, not again at the failed runs that are kept.
            with db.transaction() as session:
                deleted = runs.prune(session, before, max(deleted), _BATCH)
            yield
    if retention.log is not None:
        before = now - duration(retention.log, "log", least=0)
        deleted, more_changes = [EARLIEST] * _BATCH, True
        while len(deleted) == _BATCH or more_changes:
            with db.transaction() as session:
                deleted = log.prune(session, before, max(deleted, default=before), _BATCH)
                pruned_changes = changes.prune(session, before, _BATCH)
                if deleted and before > int(meta.read(session, meta.LOG_PRUNED_BEFORE) or EARLIEST):
                    meta.write(session, meta.LOG_PRUNED_BEFORE, str(before))
            more_changes = pruned_changes == _BATCH
            yield
