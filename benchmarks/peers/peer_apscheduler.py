"""APScheduler 3 with the SQLAlchemy job store on SQLite (WAL) or PostgreSQL (psycopg 3).

It keeps no run history and has no bulk call. It does not notice jobs added by another
process, so lateness and idle call wakeup() once a second. BENCH_GRACE=1 selects the
default misfire_grace_time. There is no async drain: AsyncIOScheduler deletes every due
row before the first coroutine starts, so timing from the first start means nothing.
"""

import logging
import pickle
import time
from datetime import UTC, datetime

from apscheduler.events import EVENT_JOB_MISSED
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.background import BackgroundScheduler
from common import main, probe, setting

GRACE = setting("grace", None)


def noop(due=None):
    probe.hit(due)


class Peer:
    name = "apscheduler"
    workloads = "drain_sync enqueue herd lateness idle startup"
    unfinished = "SELECT 1 FROM apscheduler_jobs LIMIT 1"

    def __init__(self, dsn):
        self.dsn = dsn
        self.store = SQLAlchemyJobStore(dsn.replace("postgresql:", "postgresql+psycopg:"))
        self.config = {
            "jobstores": {"default": self.store},
            "job_defaults": {"misfire_grace_time": GRACE},
            "timezone": UTC,
        }

    def install(self):
        self.scheduler = BackgroundScheduler(**self.config)
        self.scheduler.start(paused=True)

    def close(self):
        self.store.shutdown()

    def enqueue(self, n):
        for _ in range(n):
            self.scheduler.add_job(noop)

    def _multiply(self, job, n):
        """Untimed set-up: store n - 1 copies of a job in one transaction."""
        state, due = job.__getstate__(), job.next_run_time.timestamp()
        rows = [
            {"id": name, "next_run_time": due, "job_state": pickle.dumps(state | {"id": name})}
            for name in map(str, range(n - 1))
        ]
        with self.store.engine.begin() as connection:
            connection.execute(self.store.jobs_t.insert(), rows)

    def seed(self, n, sync):
        self._multiply(self.scheduler.add_job(noop), n)

    def enqueue_at(self, due):
        self.scheduler.add_job(noop, "date", [due], run_date=datetime.fromtimestamp(due, UTC))

    def store_schedules(self, n, at):
        when = datetime.fromtimestamp(at, UTC)
        fields = {"hour": when.hour, "minute": when.minute, "second": when.second}
        self._multiply(self.scheduler.add_job(noop, "cron", **fields), n)

    def store_ticker(self):
        self.scheduler.add_job(noop, "cron", second="*", next_run_time=datetime.now(UTC))

    def work(self, workload, n, at):
        logging.getLogger("apscheduler").setLevel(logging.ERROR)
        scheduler = BackgroundScheduler(**self.config)
        scheduler.add_listener(probe.drop, EVENT_JOB_MISSED)
        scheduler.start()
        while True:
            time.sleep(1)
            if workload in ("lateness", "idle"):
                scheduler.wakeup()


if __name__ == "__main__":
    main(Peer)
