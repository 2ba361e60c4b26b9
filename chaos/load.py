"""The application under test: its tasks, and the schedules that keep it busy."""

import asyncio
import os
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from chaos import journal, traps
from kalends import (
    SLOT,
    Context,
    Cron,
    Every,
    EverySlot,
    FireOnce,
    Provider,
    Schedule,
    Scheduler,
    Skip,
)
from kalends.threads import sleep


class Line(NamedTuple):
    """A schedule, in terms from which its slots follow by arithmetic."""

    key: str
    task: str
    period: int = 1
    policy: str = "every"
    calendar: str = "every"

    def slots(self, first, last):
        return range(first + -first % self.period, last + 1, self.period)


TEMPLATE, TRANSACTIONAL = "template", "charge"
# With no unique key, so that only Kalends stands between a slot and a second row.
ROWS = "CREATE TABLE chaos_rows (id {id}, source text NOT NULL, slot timestamptz NOT NULL)"
DECLARED = Line("declared", "tally_async")
_FEW = (
    *(Line(f"nap-{n}", "nap") for n in range(4)),
    *(Line(f"flaky-{n}", "flaky") for n in range(4)),
    *(Line(f"asked-{n}", "tally", calendar="provider") for n in range(4)),
    *(Line(f"template-{n}", TEMPLATE) for n in range(20)),
    *(Line(f"charge-{n}", TRANSACTIONAL, period=2) for n in range(2)),
    Line("pulse", "pulse", policy="skip"),
)
_MANY = (
    *[Line("", "tally")] * 3,
    *[Line("", "tally_async")] * 3,
    Line("", "tally", policy="once"),
    Line("", "tally_async", policy="once"),
    Line("", "tally_async", policy="skip"),
    Line("", "tally", period=2, calendar="cron"),
)


def lines(count):
    return [*_FEW, *(_MANY[n % len(_MANY)]._replace(key=f"bulk-{n}") for n in range(count))]


def schedule_for(app, line, first, **arguments):
    calendars = {
        "every": Every(seconds=line.period),
        "cron": Cron(f"*/{line.period} * * * * *"),
        "provider": Provider("seconds"),
    }
    policies = {"every": EverySlot(max_pending=30), "once": FireOnce(), "skip": Skip()}
    return Schedule(
        line.key,
        app.core.entities["Row"].template(source=line.key, slot=SLOT)
        if line.task == TEMPLATE
        else app.core.tasks[line.task].bind(**arguments),
        calendars[line.calendar],
        misfire=policies[line.policy],
        overlap="allow" if line.key == "pulse" else None,
        backfill_from=datetime.fromtimestamp(first, UTC),
    )


def make_app(url, lease, first, release=1):
    """Release 2 renames a task, drops the provider and changes the declared schedule."""
    app = Scheduler(url, lease=lease, provider_backoff=(0.1, 1))
    app.entity("Row", table="chaos_rows")

    @app.task(**({"name": "tally"} if release == 1 else {"name": "count", "aliases": ["tally"]}))
    def tally(ctx: Context):
        with _recorded(ctx):
            traps.pass_by("handler")

    @app.task
    async def tally_async(ctx: Context, release: int = 0):
        with _recorded(ctx):
            traps.pass_by("coroutine")

    @app.task
    async def nap(ctx: Context):
        with _recorded(ctx):
            await asyncio.sleep(0.1)

    @app.task(attempts=2, backoff=0.1)
    def flaky(ctx: Context):
        with _recorded(ctx):
            sleep(0.01)
        if ctx.attempt == 1:
            raise RuntimeError("the first attempt always fails")

    @app.task(TRANSACTIONAL, transactional=True, attempts=100, backoff=(0.1, 0.5))
    def charge(ctx: Context):
        with _recorded(ctx):
            values = f"'{ctx.schedule_key}', '{ctx.slot.isoformat()}'"
            ctx.tx.execute(f"INSERT INTO chaos_rows (source, slot) VALUES ({values})")

    @app.task(queue="pulse")
    def pulse(ctx: Context):
        with _recorded(ctx):
            pass

    @app.task
    def poison():
        os._exit(traps.EXIT_CODE)

    if release == 1:

        @app.provider("seconds", deterministic=True)
        def next_second(ask):
            traps.pass_by("provider")
            return ask.after.replace(microsecond=0) + timedelta(seconds=1)

    app.declare(schedule_for(app, DECLARED, first, release=release))
    return app


@contextmanager
def _recorded(ctx):
    key = ctx.schedule_key or ctx.idempotency_key.removeprefix("key:")
    slot = int(ctx.slot.timestamp()) if ctx.slot else 0
    call = journal.Call(ctx.run_id, key, slot, ctx.coalesced, ctx.attempt)
    journal.write("start", *call)
    yield
    journal.write("end", *call)
