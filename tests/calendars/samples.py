"""Random calendars, each with its slots worked out by brute force over a few local days."""

from collections import defaultdict
from datetime import UTC, date, datetime, time, timedelta
from itertools import product
from typing import NamedTuple
from zoneinfo import ZoneInfo

from kalends.calendars import (
    At,
    BusinessDays,
    Cron,
    Daily,
    Every,
    Holidays,
    Monthly,
    RRule,
    Weekly,
    Yearly,
)
from tests.calendars.oracle import DAY, days_from, in_zone, midnight, month_length, reading

WEEKDAYS = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
CLOCK_UNITS = {"HOURLY": 3600, "MINUTELY": 60, "SECONDLY": 1}


class Scene(NamedTuple):
    zone: ZoneInfo
    first: date
    last: date
    start: datetime
    shift: int = 0

    @property
    def days(self):
        """The days whose slots land in the scene once shifted."""
        return days_from(self.first - DAY * self.shift, self.last - DAY * self.shift)

    @property
    def is_short(self):
        return (self.last - self.first).days < 20

    def instants(self, days, times, **rule):
        walls = [datetime.combine(day + DAY * self.shift, at) for day in days for at in times]
        return in_zone(walls, self.zone, **rule)


def some(rng, choices, most=3):
    return sorted(rng.sample(list(choices), rng.randint(1, min(most, len(choices)))))


def maybe(rng, choices, most=3, chance=0.3):
    return some(rng, choices, most) if rng.random() < chance else None


def night_times(rng):
    return some(rng, [time(h, m) for h in (0, 1, 2, 3, 12, 23) for m in (0, 15, 30, 45)], 4)


def is_month_day(day, wanted):
    return day.day in wanted or day.day - month_length(day) - 1 in wanted


def passes(day, months=None, days=None, weekdays=None):
    return (
        (not months or day.month in months)
        and (not days or is_month_day(day, days))
        and (not weekdays or day.weekday() in weekdays)
    )


def period_number(day, period, week_start=0):
    return {
        "day": day.toordinal(),
        "week": (day.toordinal() - 1 - week_start) // 7,
        "month": day.year * 12 + day.month,
        "year": day.year,
    }[period]


def cron_field(rng, low, high, likely):
    dial = list(range(low, high + 1))
    step, first, last = rng.choice([2, 3, 5]), rng.choice(likely), rng.choice(likely)
    turned = dial[first - low :] + dial[: first - low]
    span, listed = turned[: turned.index(last) + 1], some(rng, likely)
    return rng.choice(
        [
            ("*", dial),
            (f"*/{step}", dial[::step]),
            (f"{first}-{last}", span),
            (f"{first}-{last}/{step}", span[::step]),
            (",".join(map(str, listed)), listed),
        ]
    )


def cron(rng, scene):
    minute, minutes = rng.choice([("*/20", [0, 20, 40]), ("30", [30]), ("50-10/20", [10, 50])])
    hour, hours = cron_field(rng, 0, 23, [0, 1, 2, 3, 22, 23]) if scene.is_short else ("2", [2])
    anything = ("*", range(32))
    day, days = rng.choice([anything, cron_field(rng, 1, 31, range(1, 32))])
    month, months = rng.choice([anything, cron_field(rng, 1, 12, range(1, 13))])
    weekday, weekdays = rng.choice([anything, cron_field(rng, 0, 6, range(7))])
    join = all if "*" in (day[0], weekday[0]) else any
    chosen = [
        each
        for each in scene.days
        if each.month in months and join([each.day in days, each.isoweekday() % 7 in weekdays])
    ]
    return lambda: Cron(f"{minute} {hour} {day} {month} {weekday}"), scene.instants(
        chosen,
        [time(h, m) for h in hours for m in minutes],
        in_gap="drop" if hour == "*" else "at_end",
        both_passes="*" in (minute[0], hour[0]),
    )


def periodic(rng, scene):
    at, every = night_times(rng), rng.choice([1, 1, 2, 3, 5])
    months, weekdays = some(rng, range(1, 13), 8), some(rng, range(7), 5)
    days, short = some(rng, [-2, -1, 1, 4, 15, 28, 29, 30, 31], 4), rng.choice(["last", "skip"])
    kind, period, filters, options = rng.choice(
        [
            (Daily, "day", {}, {}),
            (Daily, "day", {"weekdays": weekdays, "months": months}, {}),
            (Weekly, "week", {"weekdays": weekdays}, {}),
            (Monthly, "month", {"days": days}, {"short": short}),
            (Yearly, "year", {"months": months, "days": days}, {"short": short}),
        ]
    )
    origin = period_number(reading(scene.start, scene.zone).date(), period)

    def wanted(day):
        here = dict(filters)
        if options.get("short") == "last":
            here["days"] = [min(each, month_length(day)) for each in days]
        return passes(day, **here) and (period_number(day, period) - origin) % every == 0

    slots = scene.instants(filter(wanted, scene.days), at)
    return lambda: kind(at=at, every=every, **filters, **options), slots


def business_days(rng, scene):
    at, weekend = night_times(rng), some(rng, range(7))
    closed, nth = some(rng, scene.days, 6), maybe(rng, [-3, -1, 1, 2, 10], chance=0.6)

    def wanted(day):
        month = days_from(day.replace(day=1), day.replace(day=month_length(day)))
        working = [each for each in month if each.weekday() not in weekend and each not in closed]
        if not nth or day not in working:
            return day in working
        return working.index(day) + 1 in nth or working.index(day) - len(working) in nth

    slots = scene.instants(filter(wanted, scene.days), at)
    return lambda: BusinessDays(
        at, holidays=Holidays(dates=closed), weekend=weekend, nth=nth
    ), slots


def every(rng, scene):
    seconds = rng.choice([900, 1800, 1350.5, 3600, 25_000] if scene.is_short else [90_000, 259_200])
    step = timedelta(seconds=seconds)
    filters = {"weekdays": maybe(rng, range(7), 5, 0.5), "months": maybe(rng, range(1, 13), 9)}
    first, last = (
        (midnight(day).replace(tzinfo=UTC) - scene.start) // step
        for day in (scene.first, scene.last)
    )
    ticks = [scene.start + step * n for n in range(first, last + 1)]
    slots = {tick for tick in ticks if passes(reading(tick, scene.zone), **filters)}
    return lambda: Every(step, **filters), slots


def at(rng, scene):
    slots = scene.instants(some(rng, scene.days), night_times(rng))
    slots.add(min(slots) + timedelta(microseconds=5))
    return lambda: At(*slots), slots


def rule_parts(rng, frequencies):
    frequency = rng.choice(frequencies)
    steps = {
        "SECONDLY": [900, 1013, 90_061],
        "MINUTELY": [15, 20, 47, 1501],
        "HOURLY": [1, 2, 5, 7],
    }
    parts = {
        "FREQ": frequency,
        "INTERVAL": rng.choice(steps.get(frequency, [1, 1, 2, 3])),
        "WKST": rng.choice(WEEKDAYS),
        "BYMONTH": maybe(rng, range(1, 13), 8),
        "BYDAY": maybe(rng, WEEKDAYS, 5, 0.5),
        "BYHOUR": maybe(rng, [0, 1, 2, 3, 23]),
        "BYMINUTE": maybe(rng, [0, 15, 30, 45]),
        "BYSECOND": maybe(rng, [0, 30], chance=0.1),
        "BYSETPOS": maybe(rng, [-2, -1, 1, 2, 3]),
    }
    if frequency != "WEEKLY":
        parts["BYMONTHDAY"] = maybe(rng, [-31, -1, 1, 2, 15, 28, 29, 30, 31], 5, 0.2)
    if frequency == "YEARLY":
        parts["BYYEARDAY"] = maybe(rng, [-366, -1, 1, 60, 100, 366], 4, 0.15)
        parts["BYWEEKNO"] = maybe(rng, [-53, -1, 1, 2, 20, 52, 53], 4)
    if frequency in ("MONTHLY", "YEARLY") and not parts.get("BYWEEKNO") and rng.random() < 0.4:
        parts["BYDAY"] = [f"{n}{rng.choice(WEEKDAYS)}" for n in some(rng, [-2, -1, 1, 3, 5])]
    return {name: value for name, value in parts.items() if value}


def rule_text(parts):
    return ";".join(
        f"{name}={','.join(map(str, value)) if isinstance(value, list) else value}"
        for name, value in parts.items()
    )


def week_numbers(day, week_start):
    middle = day + DAY * (3 - (day.weekday() - week_start) % 7)
    since, until = middle - date(middle.year, 1, 1), date(middle.year, 12, 31) - middle
    return {since.days // 7 + 1, -(until.days // 7 + 1)}


def rule_allows(parts, start, day):
    frequency = parts["FREQ"]
    if not passes(day, parts.get("BYMONTH"), parts.get("BYMONTHDAY")):
        return False
    if not parts.keys() & {"BYMONTHDAY", "BYDAY", "BYYEARDAY", "BYWEEKNO"}:
        return {
            "YEARLY": day.day == start.day and ("BYMONTH" in parts or day.month == start.month),
            "MONTHLY": day.day == start.day,
            "WEEKLY": day.weekday() == start.weekday(),
        }.get(frequency, True)
    in_year = (day - date(day.year, 1, 1)).days, (date(day.year, 12, 31) - day).days
    by_year = frequency == "YEARLY" and "BYMONTH" not in parts
    since, until = in_year if by_year else (day.day - 1, month_length(day) - day.day)
    name = WEEKDAYS[day.weekday()]
    facts = {
        "BYDAY": {name, f"{since // 7 + 1}{name}", f"-{until // 7 + 1}{name}"},
        "BYYEARDAY": {in_year[0] + 1, -in_year[1] - 1},
        "BYWEEKNO": week_numbers(day, WEEKDAYS.index(parts["WKST"])),
    }
    return all(true & set(parts[part]) for part, true in facts.items() if part in parts)


def rule_walls(parts, start, last_day):
    """Expand each period in turn, as RFC 5545 describes it."""
    hours, minutes, seconds = (parts.get(name) for name in ("BYHOUR", "BYMINUTE", "BYSECOND"))
    periods = defaultdict(list)
    if unit := CLOCK_UNITS.get(parts["FREQ"]):
        step = start
        while step.date() <= last_day:
            ms = (
                minutes or [step.minute] if unit > 60 else {step.minute} & set(minutes or range(60))
            )
            ss = seconds or [step.second] if unit > 1 else {step.second} & set(seconds or range(60))
            if step.hour in (hours or range(24)) and rule_allows(parts, start, step.date()):
                periods[step] = [step.replace(minute=m, second=s) for m, s in product(ms, ss)]
            step += timedelta(seconds=unit * parts["INTERVAL"])
    else:
        period = {"DAILY": "day"}.get(parts["FREQ"], parts["FREQ"][:-2].lower())
        week_start, spare = WEEKDAYS.index(parts["WKST"]), DAY * (366 if period == "year" else 31)
        times = list(
            product(hours or [start.hour], minutes or [start.minute], seconds or [start.second])
        )
        origin = period_number(start, period, week_start)
        for day in days_from(start.date() - spare, last_day + spare):
            number = period_number(day, period, week_start) - origin
            if number % parts["INTERVAL"] == 0 and rule_allows(parts, start, day):
                periods[number] += [datetime.combine(day, time(*each)) for each in times]
    positions = set(parts.get("BYSETPOS", []))
    return [
        wall
        for walls in periods.values()
        for index, wall in enumerate(walls)
        if not positions or positions & {index + 1, index - len(walls)}
        if start <= wall and wall.date() <= last_day
    ]


def rrule(rng, scene):
    frequencies = (
        [*CLOCK_UNITS, "DAILY"] if scene.is_short else ["DAILY", "WEEKLY", "MONTHLY", "YEARLY"]
    )
    parts = rule_parts(rng, frequencies)
    start = datetime.combine(scene.days[0] - DAY * rng.randint(0, 2), rng.choice(night_times(rng)))
    walls = rule_walls(parts, start, scene.days[-1])

    def instants(some_walls):
        moved = [wall + DAY * scene.shift for wall in some_walls]
        return in_zone(moved, scene.zone, in_gap="keep_offset")

    slots, lines = instants(walls), []
    if walls and rng.random() < 0.3:
        parts["COUNT"] = rng.randint(1, len(walls))
        slots = set(sorted(slots)[: parts["COUNT"]])
    elif walls and rng.random() < 0.3:
        parts["UNTIL"] = f"{(until := rng.choice(walls)):%Y%m%dT%H%M%S}"
        slots = {slot for slot in slots if slot <= min(instants([until]))}
    if len(slots) > 3 and rng.random() < 0.3:
        added, removed = midnight(rng.choice(scene.days)), rng.choice(walls)
        lines = [f"RDATE:{added:%Y%m%dT%H%M%S}", f"EXDATE:{removed:%Y%m%dT%H%M%S}"]
        slots = (slots | instants([added])) - instants([removed])
    return lambda: RRule("\n".join([f"RRULE:{rule_text(parts)}", *lines]), dtstart=start), slots
