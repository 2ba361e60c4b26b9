"""Kalends with its default settings, through its public API only."""

import time
from datetime import UTC, datetime

from common import main, probe

from kalends import Cron, Every, NewRun, Schedule, Scheduler


def noop(due: float | None = None) -> None:
    probe.hit(due)


async def noop_async(due: float | None = None) -> None:
    probe.hit(due)


class Peer:
    name = "kalends"
    workloads = "drain drain_sync enqueue enqueue_bulk herd lateness idle startup"
    # The one line here that knows the schema.
    unfinished = "SELECT 1 FROM kalends_runs WHERE state <> 'succeeded' LIMIT 1"

    def __init__(self, dsn):
        self.dsn = dsn
        self.app = Scheduler(dsn)
        self.noop = self.app.task("noop")(noop)
        self.noop_async = self.app.task("noop_async")(noop_async)

    def install(self):
        self.app.runs.count()

    def close(self):
        self.app.close()

    def enqueue(self, n):
        for _ in range(n):
            self.app.runs.add(self.noop.bind())

    def enqueue_bulk(self, n):
        self.seed(n, sync=False)

    def seed(self, n, sync):
        task = self.noop if sync else self.noop_async
        self.app.runs.add_many(NewRun(task.bind()) for _ in range(n))

    def enqueue_at(self, due):
        self.app.runs.add(self.noop_async.bind(due=due), at=datetime.fromtimestamp(due, UTC))

    def store_schedules(self, n, at):
        when = Cron(time.strftime("%S %M %H * * *", time.gmtime(at)))
        self.app.schedules.put_many(Schedule(f"s{i}", self.noop_async, when) for i in range(n))

    def store_ticker(self):
        self.app.schedules.put(Schedule("ticker", self.noop, Every(seconds=1)))
        time.sleep(1)  # so that it is already due when the worker starts

    def work(self, workload, n, at):
        self.app.run()


if __name__ == "__main__":
    main(Peer)
