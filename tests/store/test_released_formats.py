"""What a released version stored opens, whole, in this one.

`released/N.sqlite.sql` and `released/N.postgres.sql` are dumps of schema version N, holding what
`fill` stores. They never change. To add a new version's dumps:

    python -m tests.store.test_released_formats
"""

import json
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import pytest

from kalends import (
    BusinessDays,
    CatchUp,
    Context,
    Cron,
    Daily,
    EverySlot,
    Exclusion,
    Holidays,
    LocalTime,
    Monthly,
    Provider,
    RRule,
    Schedule,
    Scheduler,
    Target,
)
from kalends.store.schema import STEPS
from kalends.testing import Clock
from tests.support.helpers import START, sql, story, utc
from tests.support.postgres import Server, binaries, scratch_database

RELEASED = Path(__file__).parent / "released"
DAY = timedelta(days=1)
JOB = Target("job", '{"on":"2027-01-02"}')
FREEZE = Exclusion(date(2027, 3, 2), date(2027, 3, 5), reason="freeze", defer=True)
SCHEDULES = [
    Schedule("asked", JOB, Provider("daily", "c"), misfire=CatchUp(9, 99 * DAY)),
    Schedule(
        "deferred", JOB, Daily("09:00"), zone="Europe/Rome", exclude=[FREEZE], misfire=EverySlot()
    ),
    Schedule("edited", JOB, Monthly(15, "09:00"), name="Bill", jitter=60, until=date(2028, 1, 1)),
    Schedule("listed", JOB, BusinessDays("08:00", holidays=Holidays("company"), nth=-1)),
    Schedule(
        "union", JOB, [Cron("0 0 L 2 *"), RRule("DTSTART:20280101T090000\nRRULE:FREQ=YEARLY")]
    ),
]


def with_provider(app):
    app.provider("daily")(lambda ask: ask.after.replace(hour=12, minute=0) + DAY)
    return app


def fill(url):
    clock = Clock(START)
    with closing(with_provider(Scheduler(url, clock=clock))) as app:
        app.holidays.add("company", date(2027, 3, 31), "Stocktaking")
        app.schedules.put_many(SCHEDULES)
        app.schedules.reschedule("edited", Monthly(2, "09:00"))
        app.runs.add(
            JOB,
            key="later",
            tenant="acme",
            at=LocalTime("2027-10-31T02:30", "Europe/Berlin", "later"),
        )
        app.runs.add(Target("broken"), key="failed")
        app.task("broken", attempts=1)(lambda: 1 / 0)
        clock.advance(3 * DAY)
        app.settle()
        app.schedules.put(SCHEDULES[2])
    sql(url, "DELETE FROM kalends_meta WHERE name = 'zone_rules'")
    # A real traceback holds the paths of the machine that made it.
    errors = json.dumps([1, 0, "ZeroDivisionError", "division by zero", ""])
    sql(url, f"UPDATE kalends_runs SET errors = '{errors}' WHERE key = 'failed'")


def restore(url, version):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as db:
            db.executescript((RELEASED / f"{version}.sqlite.sql").read_text())
    else:
        sql(url, (RELEASED / f"{version}.postgres.sql").read_text())


@pytest.mark.parametrize("version", range(1, len(STEPS) + 1))
def test_it_opens_and_carries_on(version, url, app, clock):
    restore(url, version)
    ran = []

    @with_provider(app).task
    def job(ctx: Context, on: date):
        ran.append((ctx.schedule_key, ctx.slot.day))

    assert [info.definition for info in app.schedules.list()] == SCHEDULES
    assert [info.key for info in app.schedules.list(search="bill")] == ["edited"]
    assert app.holidays.labels("company") == {date(2027, 3, 31): "Stocktaking"}
    assert app.runs.get("later", tenant="acme").local.instant == utc("2027-10-31T01:30")
    assert app.runs.get("failed").errors[0].type == "ZeroDivisionError"
    assert [c.action for c in app.schedules.changes("edited")] == [
        "edited",
        "rescheduled",
        "created",
    ]
    clock.set("2027-03-30T10:00Z")
    app.schedules.retire("asked")
    app.settle(raises=True)
    assert story(app, "asked")[:2] == [("produced", 1), ("discarded", 3)]
    assert [day for key, day in ran if key == "deferred"] == list(range(2, 31))
    assert [each for each in ran if each[0] in ("edited", "listed")] == [
        ("edited", 2),
        ("listed", 30),
    ]


def dump_this_version():
    with tempfile.TemporaryDirectory() as folder:
        fill(f"sqlite:///{folder}/k.db")
        with closing(sqlite3.connect(f"{folder}/k.db")) as db:
            (RELEASED / f"{len(STEPS)}.sqlite.sql").write_text("\n".join(db.iterdump()) + "\n")
    with Server() as server, scratch_database(server.url) as url:
        fill(url)
        command = [binaries() / "pg_dump", "--inserts", "--no-owner", url]
        lines = subprocess.check_output(command, text=True).splitlines()
        kept = (line for line in lines if line and not line.startswith(("--", "\\", "SET ")))
        (RELEASED / f"{len(STEPS)}.postgres.sql").write_text("\n".join(kept) + "\n")


if __name__ == "__main__":
    dump_this_version()
