"""An invoice reminder at 07:00 on each working day, by the application's own holiday table.

Run it with `kalends worker examples.business_day_reminder:app`.
"""

import json
import os
import sqlite3
from contextlib import closing, contextmanager
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from kalends import Ask, CatchUp, Context, Provider, Schedule, Scheduler


@contextmanager
def office_database():
    """Each handler and provider call gets a connection of its own, as `scope`."""
    path = os.environ.get("OFFICE_DATABASE", "office.db")
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(
            "CREATE TABLE IF NOT EXISTS holidays (calendar, day, PRIMARY KEY (calendar, day))"
        )
        db.execute("CREATE TABLE IF NOT EXISTS reminders (key PRIMARY KEY, day)")
        yield db


app = Scheduler(scope=office_database)


@app.provider("business-days", deterministic=True)
def next_business_day(ask: Ask) -> datetime | None:
    calendar, zone = json.loads(ask.config or "{}")["calendar"], ZoneInfo(ask.zone)
    today = ask.after.astimezone(zone).date()
    for day in (today + timedelta(days=n) for n in range(366)):
        slot = datetime.combine(day, time(7), zone)
        if slot <= ask.after or day.weekday() >= 5:
            continue
        query = "SELECT 1 FROM holidays WHERE calendar = ? AND day = ?"
        if not ask.scope.execute(query, (calendar, day.isoformat())).fetchone():
            return slot
    return None  # A year without a working day: the schedule retires.


@app.task("invoices.remind")
def remind(ctx: Context) -> None:
    row = (ctx.idempotency_key, f"{ctx.local_slot:%F}")
    ctx.scope.execute("INSERT OR IGNORE INTO reminders VALUES (?, ?)", row)


app.declare(
    Schedule(
        "invoice-reminder",
        remind,
        Provider("business-days", '{"calendar": "IT"}'),
        zone="Europe/Rome",
        misfire=CatchUp(5, timedelta(days=7)),
    )
)


def add_holiday(day: date) -> None:
    with office_database() as db:
        db.execute("INSERT OR IGNORE INTO holidays VALUES ('IT', ?)", (day.isoformat(),))
    # The next slot has already been named, and may be this very day.
    app.schedules.reevaluate("invoice-reminder")
