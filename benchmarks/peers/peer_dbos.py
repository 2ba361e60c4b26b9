"""DBOS on PostgreSQL or SQLite. A job is a queued workflow with no steps.

It has no bulk call, so enqueue_bulk is enqueue_in_transaction under one commit.
"""

import threading
import time

import sqlalchemy as sa
from common import is_sqlite, main, probe, setting
from dbos import DBOS, DBOSClient, run_dbos_database_migrations

POLL = setting("poll", 1.0)
CONCURRENCY = setting("concurrency", None)
OPTIONS = {"queue_name": "jobs", "workflow_name": "noop"}


@DBOS.workflow(name="noop")
async def noop(due=None):
    probe.hit(due)


@DBOS.workflow(name="noop_sync")
def noop_sync():
    probe.hit()


@DBOS.workflow(name="tick")
def tick(scheduled_at, context):
    probe.hit()


def schedule(name, cron):
    return {"schedule_name": name, "schedule": cron, "workflow_name": "tick", "queue_name": "jobs"}


class Peer:
    name = "dbos"
    workloads = "drain drain_sync enqueue enqueue_bulk herd lateness idle startup"

    def __init__(self, dsn):
        self.dsn = dsn
        table = "workflow_status" if is_sqlite(dsn) else "dbos.workflow_status"
        self.unfinished = f"SELECT 1 FROM {table} WHERE status <> 'SUCCESS' LIMIT 1"

    def install(self):
        run_dbos_database_migrations(self.dsn)
        self.client = DBOSClient(system_database_url=self.dsn, application_name="bench")
        self.client.register_queue(
            "jobs", polling_interval_sec=POLL, worker_concurrency=CONCURRENCY
        )

    def close(self):
        self.client.destroy()

    def enqueue(self, n):
        for _ in range(n):
            self.client.enqueue(OPTIONS)

    def enqueue_bulk(self, n):
        self.seed(n, sync=False)

    def seed(self, n, sync):
        options = OPTIONS | {"workflow_name": "noop_sync" if sync else "noop"}
        engine = sa.create_engine(self.dsn.replace("postgresql:", "postgresql+psycopg:"))
        with engine.begin() as connection:
            for _ in range(n):
                self.client.enqueue_in_transaction(connection, options)
        engine.dispose()

    def enqueue_at(self, due):
        self.client.enqueue(OPTIONS | {"delay_seconds": due - time.time()}, due)

    def store_schedules(self, n, at):
        cron = time.strftime("%S %M %H * * *", time.gmtime(at))
        self.client.apply_schedules([schedule(f"s{i}", cron) for i in range(n)])

    def store_ticker(self):
        self.client.apply_schedules([schedule("ticker", "* * * * * *")])

    def work(self, workload, n, at):
        DBOS(config={"name": "bench", "system_database_url": self.dsn, "log_level": "ERROR"})
        DBOS.launch()
        threading.Event().wait()


if __name__ == "__main__":
    main(Peer)
