"""`kalends next`."""

import re
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise

import click

from kalends.calendars import upcoming
from kalends.cli.commands import JSON
from kalends.cli.output import printed_json, say, table
from kalends.cli.reading import read_calendar
from kalends.cli.times import Times, midnight
from kalends.errors import InvalidInput

_OWN_ZONE = re.compile(r'DTSTART[^:\n]*;TZID="?([^":;]+)', re.IGNORECASE)


@click.command("next")
@click.argument("expression", nargs=-1, required=True, metavar="EXPRESSION")
@click.option("--zone", "-z", help="An IANA or Windows name.  [default: UTC]")
@click.option("-n", "--count", default=5, type=click.IntRange(1, 100_000), show_default=True)
@click.option("--after", default="now", metavar="TIME", show_default=True)
@click.option("--start", metavar="TIME", help="Where the count of an interval or a rule begins.")
def next_slots(
    expression: tuple[str, ...], zone: str | None, count: int, after: str, start: str | None
) -> None:
    """Say what a cron line, an RRULE or a calendar's JSON means, and list its next slots.

    It needs no database. An RRULE with no DTSTART begins at --start, or else at the midnight
    before --after.

    \b
    Examples:
      kalends next '0 9 * * MON-FRI' --zone Europe/Berlin
      kalends next '30 2 * * *' -z Europe/Berlin --after 2027-03-26
      kalends next 'FREQ=MONTHLY;BYDAY=-1FR;BYHOUR=17' -n 12
      kalends next '{"kind": "business_days", "at": "08:00", "nth": -1}'
    """
    text, *strays = expression
    if strays:
        raise InvalidInput("put the expression in quotes, as in: kalends next '0 9 * * MON-FRI'")
    own_zone = _OWN_ZONE.search(text)
    times = Times(zone or (own_zone[1] if own_zone else "UTC"), lambda: datetime.now(UTC))
    since, origin = times.instant(after), times.instant(start) if start else None
    dtstart = (origin or since).astimezone(times.zone).replace(tzinfo=None)
    calendar = read_calendar([text], dtstart if origin else midnight(dtstart))
    if calendar.needs_start and origin is None:
        raise InvalidInput(f"'{calendar}' needs --start, which fixes where the count begins")

    slots = islice(upcoming(calendar, after=since, zone=times.zone, start=origin), count)
    local = [instant.astimezone(times.zone) for instant in (since, *slots)]
    marked = [(slot, _clock_change(before, slot)) for before, slot in pairwise(local)]
    listed = [
        {"at": slot.astimezone(UTC), "local": slot, "clock_change": change}
        for slot, change in marked
    ]
    if printed_json({"sentence": str(calendar), "zone": times.zone.key, "slots": listed}):
        return
    say(f"{calendar} ({times.zone.key})")
    table(
        ("Day", "Slot", "Clock change"),
        ((f"{slot:%a}", times.show(slot), change) for slot, change in marked),
        if_empty=f"It has no slot after {times.show(since)}.",
    )


next_slots.params.append(JSON)


def _clock_change(before: datetime, slot: datetime) -> str | None:
    remarks = []
    if shift := _offset(slot) - _offset(before):
        minutes = abs(shift) // timedelta(minutes=1)
        length = f"{minutes} min" if minutes % 60 else f"{minutes // 60} h"
        remarks.append(f"clocks went {'forward' if shift > timedelta() else 'back'} {length}")
    if _offset(slot.replace(fold=0)) != _offset(slot.replace(fold=1)):
        remarks.append(f"the {'second' if slot.fold else 'first'} {slot:%H:%M} of two")
    return "; ".join(remarks) or None


def _offset(local: datetime) -> timedelta:
    return local.utcoffset() or timedelta()
