"""Slow, plain answers to compare the engine with. Nothing here uses the engine."""

from calendar import monthrange
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice

from kalends.calendars import find_zone, upcoming
from kalends.instants import to_micros

DAY = timedelta(days=1)
SECOND = timedelta(seconds=1)

# Past changes only: a new release of the zone database can alter future ones.
CHANGES = [
    ("Europe/Berlin", date(2021, 3, 28)),
    ("Europe/Berlin", date(2021, 10, 31)),
    ("Europe/Dublin", date(2021, 10, 31)),
    ("America/Havana", date(2021, 3, 14)),
    ("America/Havana", date(2021, 11, 7)),
    ("America/Sao_Paulo", date(2017, 10, 15)),
    ("America/Sao_Paulo", date(2018, 2, 18)),
    ("Australia/Lord_Howe", date(2021, 4, 4)),
    ("Australia/Lord_Howe", date(2021, 10, 3)),
    ("Antarctica/Troll", date(2021, 3, 28)),
    ("Antarctica/Troll", date(2021, 10, 31)),
    ("Pacific/Apia", date(2011, 12, 30)),
    ("Pacific/Kwajalein", date(1969, 9, 30)),
    ("Asia/Kathmandu", date(1986, 1, 1)),
    ("UTC", date(2024, 2, 29)),
]


def utc(text):
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def micros(text):
    return to_micros(utc(text))


def local_slots(calendar, after, n=3, zone="UTC", **options):
    """The next slots as the zone's clocks show them."""
    slots = islice(upcoming(calendar, after=utc(after), zone=zone, **options), n)
    return [f"{slot.astimezone(find_zone(zone)):%Y-%m-%d %H:%M}" for slot in slots]


def midnight(day):
    return datetime.combine(day, time())


def days_from(first, last):
    return [first + DAY * n for n in range((last - first).days + 1)]


def month_length(day):
    return monthrange(day.year, day.month)[1]


def reading(instant, zone):
    return instant.astimezone(zone).replace(tzinfo=None)


def instants_of(wall, zone, in_gap="at_end", both_passes=False):
    early, late = (wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    if reading(early, zone) == wall:
        return {early, late} if both_passes else {early}
    if in_gap != "at_end":
        return {early} if in_gap == "keep_offset" else set()
    instant = late.replace(minute=0, second=0)
    while reading(instant, zone) < wall:
        instant += timedelta(minutes=15)
    return {instant}


def in_zone(walls, zone, **rule):
    return {instant for wall in walls for instant in instants_of(wall, zone, **rule)}


def assert_series(series, expected, after, through, rng):
    """The walk gives `expected`, and so do asking from anywhere and counting any stretch."""
    after, through = to_micros(after), to_micros(through)
    slots = sorted(slot for slot in map(to_micros, expected) if after < slot <= through)
    walked, cursor = [], after
    while (slot := series.next_after(cursor)) is not None and slot <= through:
        assert slot > cursor
        walked.append(cursor := slot)
    assert walked == slots
    points = [after, through, *(rng.randint(after, through) for _ in range(8))]
    points += [slot + rng.choice([-1, 0, 1]) for slot in rng.sample(slots, min(8, len(slots)))]
    points = [min(point, through) for point in points]
    assert series.count(after, through, 10**7) == len(slots)
    for point in points:
        ahead = [slot for slot in slots if slot > point]
        found = series.next_after(point)
        assert found == ahead[0] if ahead else found is None or found > through
        stop, limit = rng.choice(points), rng.choice([1, 2, 50, 10**6])
        assert series.count(point, stop, limit) == min(limit, sum(slot <= stop for slot in ahead))
