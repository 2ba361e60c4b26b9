"""What calendar arithmetic costs, in microseconds a call: `python benchmarks/calendars.py`.

Cron is compared with whichever of APScheduler 3, cronsim and croniter are installed.
"""

import timeit
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from kalends.calendars import (
    Cron,
    Daily,
    Every,
    RRule,
    as_calendar,
    calendar_from_json,
    find_zone,
    upcoming,
    zone_names,
)
from kalends.instants import DAY, to_micros

ZONE = find_zone("Europe/Berlin")
ORIGIN = datetime(2027, 1, 1, 0, 0, 7, tzinfo=UTC)
NOW = to_micros(ORIGIN)
STARTS = [(ORIGIN + timedelta(minutes=1051 * n)).astimezone(ZONE) for n in range(500)]


def cost(call, inputs=STARTS, repeat=15):
    best = min(timeit.repeat(lambda: list(map(call, inputs)), number=1, repeat=repeat))
    return best / len(inputs) * 1e6


def show(what, microseconds):
    print(f"  {what:<58}{microseconds:>12,.1f}")


def next_slot(calendar):
    return lambda at: next(upcoming(calendar, after=at, zone="Europe/Berlin"))


def peers(line):
    """Each reuses a parsed line where its API allows that."""
    with suppress(ImportError):
        from apscheduler.triggers.cron import CronTrigger

        trigger = CronTrigger.from_crontab(line, ZONE)
        yield "APScheduler", lambda at: trigger.get_next_fire_time(None, at)
    with suppress(ImportError):
        from cronsim import CronSim

        yield "cronsim", lambda at: next(CronSim(line, at))
    with suppress(ImportError):
        from croniter import croniter

        iterator = croniter(line)
        yield "croniter", lambda at: iterator.get_next(datetime, at)


def cron():
    for line in ("*/5 * * * *", "0 9 * * mon-fri", "0 0 1 1 *"):
        print(f"Next slot of {line}")
        ours = cost(next_slot(Cron(line)))
        show("Kalends: upcoming(), datetime in and out", ours)
        show(
            "Kalends: Series.next_after",
            cost(Cron(line).series(ZONE).next_after, [*map(to_micros, STARTS)]),
        )
        for name, call in peers(line):
            theirs = cost(call, repeat=7)
            show(f"{name} ({theirs / ours:.1f} times upcoming)", theirs)


def age():
    for rule in ("FREQ=MINUTELY;INTERVAL=7", "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1"):
        print(f"Next slot of {rule}")
        for year in (2027, 2017, 1927):
            show(f"begun in {year}", cost(next_slot(RRule(rule, dtstart=datetime(year, 1, 1)))))


def counting():
    print("Counting")
    cases = [
        ("a day of * * * * *", Cron("* * * * *"), 1),
        ("a million slots of * * * * *", Cron("* * * * *"), 700),
        ("a million slots of * * * * * or every 90 s", [Cron("* * * * *"), Every(seconds=90)], 700),
        ("ten years of two daily calendars", [Daily("09:00"), Daily("17:00")], 3652),
    ]
    for what, when, days in cases:
        series = as_calendar(when).series(ZONE)
        show(what, cost(lambda end, s=series: s.count(NOW, end, 10**6), [NOW + days * DAY] * 3))


def herd():
    print("One schedule of 10,000 that all differ: read, two next slots and a count")
    zones = [find_zone(name) for name in zone_names()]
    kinds = {
        "Daily": lambda n: {"kind": "daily", "at": f"{n % 24}:{n // 24 % 60:02}:{n // 1440:02}"},
        "Cron": lambda n: {
            "kind": "cron",
            "expression": f"{n // 1440} {n // 24 % 60} {n % 24} * * *",
        },
        "Every": lambda n: {"kind": "every", "seconds": 60 + n},
        "RRule": lambda n: {
            "kind": "rrule",
            "text": "FREQ=WEEKLY;BYDAY=MO,TH",
            "dtstart": f"2026-01-05T{n % 24:02}:{n // 24 % 60:02}:{n // 1440:02}",
        },
    }

    def plan(schedule):
        series = calendar_from_json(schedule[0]).series(schedule[1])
        first = series.next_after(NOW)
        return series.next_after(first), series.count(NOW, first, 1000)

    for name, form in kinds.items():
        show(name, cost(plan, [(form(n), zones[n % len(zones)]) for n in range(10_000)], repeat=2))


if __name__ == "__main__":
    cron()
    age()
    counting()
    herd()
