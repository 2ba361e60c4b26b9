"""PgQueuer on asyncpg and uvloop, all tables logged. It accepts async handlers only."""

import time
from datetime import timedelta

import asyncpg
import uvloop
from common import main, probe, setting
from pgqueuer import AsyncpgDriver, PgQueuer, Queries

BATCH = setting("batch", 1000)


async def noop(job):
    probe.hit(job.payload and float(job.payload))


async def tick(schedule):
    probe.hit()


class Peer:
    name = "pgqueuer"
    workloads = "drain enqueue enqueue_bulk herd lateness idle"
    unfinished = "SELECT 1 FROM pgqueuer LIMIT 1"

    def __init__(self, dsn):
        self.dsn = dsn
        self.run = uvloop.new_event_loop().run_until_complete
        self.run(self._connect())

    async def _connect(self):
        self.connection = await asyncpg.connect(self.dsn)
        self.driver = AsyncpgDriver(self.connection)
        self.queries = Queries(self.driver)

    def install(self):
        self.run(self.queries.install())

    def close(self):
        self.run(self.connection.close())

    def enqueue(self, n):
        async def calls():
            for _ in range(n):
                await self.queries.enqueue("noop", None)

        self.run(calls())

    def enqueue_bulk(self, n):
        self.run(self.queries.enqueue(["noop"] * n, [None] * n, [0] * n))

    def seed(self, n, sync):
        self.enqueue_bulk(n)

    def enqueue_at(self, due):
        delay = timedelta(seconds=due - time.time())
        self.run(self.queries.enqueue("noop", repr(due).encode(), execute_after=delay))

    def store_schedules(self, n, at):
        """Schedules are declared in code, so the worker registers them."""

    def work(self, workload, n, at):
        async def serve():
            app = PgQueuer(self.driver)
            if workload == "herd":
                cron = time.strftime("%M %H * * * %S", time.gmtime(at))
                for i in range(n):
                    app.schedule(f"s{i}", cron)(tick)
                await app.sm.run()
            else:
                app.entrypoint("noop")(noop)
                await app.qm.run(batch_size=BATCH)

        self.run(serve())


if __name__ == "__main__":
    main(Peer)
