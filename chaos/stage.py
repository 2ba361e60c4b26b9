"""Everything that a fault can act on: the database, the ways to it, and the workers."""

import time
from contextlib import ExitStack

from chaos import load, traps
from chaos.clocks import SteppedClock
from chaos.fleet import WORKER, Fleet
from chaos.journal import Journal
from chaos.pgbouncer import PgBouncer
from chaos.proxy import Proxy
from kalends.db.dialect import render
from tests.support.helpers import eventually, sql
from tests.support.postgres import Server


class Stage(ExitStack):
    def __init__(self, plan, folder):
        super().__init__()
        self.plan = plan
        self.lease = plan.lease
        self.folder = folder
        self.first = int(time.time())
        self.lines = load.lines(plan.schedules)
        self.journal = Journal()
        self.clock = SteppedClock(folder)

    def set_up(self):
        for point in traps.POINTS:
            (self.folder / "traps" / point).mkdir(parents=True)
        self.journal.listen(self.folder)
        self.callback(self.journal.close)
        urls, env = self._postgres() if self.plan.store == "postgres" else self._sqlite()
        env |= {
            "CHAOS_LEASE": str(self.lease),
            "CHAOS_FIRST": str(self.first),
            "CHAOS_WITHOUT": " ".join(self.plan.without),
        }
        self.app = load.make_app(self.url, self.lease, self.first)
        self.callback(self.app.close)
        self.fleet = Fleet(self.folder, urls, env)
        self.callback(self.fleet.stop)
        sql(self.url, render(load.ROWS, self.app.core.db.dialect))
        self._migrate_in_a_crowd()
        self.app.schedules.put_many(
            load.schedule_for(self.app, line, self.first) for line in self.lines
        )

    def complain(self, text):
        self.journal.complaints.append(text)

    def _sqlite(self):
        # SQLite's clock is that of the processes that use it.
        self.url = f"sqlite:///{self.folder}/kalends.db"
        return [self.url], dict(self.clock.env)

    def _postgres(self):
        settings = ("max_connections=300", "max_wal_size=128MB", "autovacuum_naptime=5s")
        self.server = self.enter_context(Server(*settings, env=self.clock.env))
        self.url = self.server.url
        self.bouncer = self.enter_context(PgBouncer(self.url))
        self.proxies = [self.enter_context(Proxy(url)) for url in (self.url, self.bouncer.url)]
        return [proxy.url for proxy in self.proxies], {}

    def _migrate_in_a_crowd(self):
        log = self.folder / "processes.log"
        with ExitStack() as stack:
            self.fleet.start(self.plan.workers)
            more = self.plan.crowd - self.plan.workers
            crowd = [stack.enter_context(self.fleet.helper(*WORKER)) for _ in range(more)]

            def deaths():
                return self.fleet.crashes + sum(each.poll() is not None for each in crowd)

            eventually(
                lambda: log.read_text().count("Worker started") + deaths() >= self.plan.crowd, 300
            )
            if deaths():
                self.complain("a worker died while many migrated an empty database at once")
            for each in crowd:
                each.terminate()
            for each in crowd:
                each.wait()
