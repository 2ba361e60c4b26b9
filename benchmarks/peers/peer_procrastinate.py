"""Procrastinate on its psycopg 3 pool and uvloop. Finished jobs are kept (its default)."""

import time
from datetime import UTC, datetime

import uvloop
from common import main, probe, setting
from procrastinate import App, PsycopgConnector

CONCURRENCY = setting("concurrency", 10)
POLL = setting("poll", 5.0)


async def noop(due=None, timestamp=None):
    probe.hit(due)


def noop_sync():
    probe.hit()


class Peer:
    name = "procrastinate"
    workloads = "drain drain_sync enqueue enqueue_bulk herd lateness idle"
    unfinished = "SELECT 1 FROM procrastinate_jobs WHERE status IN ('todo', 'doing') LIMIT 1"

    def __init__(self, dsn):
        self.dsn = dsn
        self.run = uvloop.new_event_loop().run_until_complete
        self.app = App(connector=PsycopgConnector(conninfo=dsn))
        self.task = self.app.task(name="noop")(noop)
        self.task_sync = self.app.task(name="noop_sync")(noop_sync)
        self.run(self.app.connector.open_async())

    def install(self):
        self.run(self.app.schema_manager.apply_schema_async())

    def close(self):
        self.run(self.app.close_async())

    def enqueue(self, n):
        async def calls():
            for _ in range(n):
                await self.task.defer_async()

        self.run(calls())

    def enqueue_bulk(self, n):
        self.seed(n, sync=False)

    def seed(self, n, sync):
        task = self.task_sync if sync else self.task
        self.run(task.batch_defer_async(*[{} for _ in range(n)]))

    def enqueue_at(self, due):
        deferrer = self.task.configure(schedule_at=datetime.fromtimestamp(due, UTC))
        self.run(deferrer.defer_async(due=due))

    def store_schedules(self, n, at):
        """Schedules are declared in code, so the worker registers them."""

    def work(self, workload, n, at):
        if workload == "herd":
            cron = time.strftime("%M %H * * * %S", time.gmtime(at))
            for i in range(n):
                self.app.periodic(cron=cron, periodic_id=f"s{i}")(self.task)
        options = {"concurrency": CONCURRENCY, "fetch_job_polling_interval": POLL}
        self.run(self.app.run_worker_async(**options))


if __name__ == "__main__":
    main(Peer)
