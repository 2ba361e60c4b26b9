"""Huey's SqliteHuey (WAL) with thread workers.

A job is deleted before it runs and nothing records its end, so this is at-most-once.
There is no bulk call. BENCH_FSYNC=null selects Huey's default, which is SQLite's own.
"""

from datetime import UTC, datetime

from common import main, probe, setting, sqlite_path
from huey import SqliteHuey

FSYNC = setting("fsync", True)
WORKERS = setting("workers", 1)
MAX_DELAY = setting("max_delay", 10.0)


def noop(due=None):
    probe.hit(due)


class Peer:
    name = "huey"
    workloads = "drain_sync enqueue lateness idle"
    unfinished = "SELECT 1 FROM task LIMIT 1"

    def __init__(self, dsn):
        self.dsn = dsn
        self.huey = SqliteHuey(filename=sqlite_path(dsn), fsync=FSYNC, results=False)
        self.task = self.huey.task()(noop)

    def install(self):
        """The constructor creates the tables."""

    def close(self):
        self.huey.storage.close()

    def enqueue(self, n):
        for _ in range(n):
            self.task()

    def seed(self, n, sync):
        self.enqueue(n)

    def enqueue_at(self, due):
        self.task.schedule((due,), eta=datetime.fromtimestamp(due, UTC))

    def work(self, workload, n, at):
        self.huey.create_consumer(workers=WORKERS, max_delay=MAX_DELAY).run()


if __name__ == "__main__":
    main(Peer)
