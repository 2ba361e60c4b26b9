"""The stretches of local time that a schedule's calendar shows, from a year down to a minute."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from enum import StrEnum
from itertools import pairwise
from zoneinfo import ZoneInfo

from kalends.calendars import day_start
from kalends.errors import InvalidInput
from kalends.instants import to_datetime


class Zoom(StrEnum):
    YEAR = "year"
    WEEKS = "weeks"
    DAY = "day"
    HOUR = "hour"
    MINUTE = "minute"


# The widest zoom at which slots this far apart can still be told from one another.
_LEAST_GAPS = {
    Zoom.YEAR: timedelta(days=10),
    Zoom.WEEKS: timedelta(minutes=55),
    Zoom.DAY: timedelta(minutes=3),
    Zoom.HOUR: timedelta(seconds=5),
    Zoom.MINUTE: timedelta(0),
}
# The two widest windows roll, so that last night is on the page on the first of the month too.
_MONTHS_BEFORE = 7
_WEEKS, _WEEKS_BEFORE = 6, 3


def zoom_for(slots: Sequence[datetime]) -> Zoom:
    """The zoom that suits a schedule, judged by some of its slots in a row."""
    if len(slots) < 2:
        return Zoom.WEEKS
    gap = (max(slots) - min(slots)) / (len(slots) - 1)
    return next(zoom for zoom, least in _LEAST_GAPS.items() if gap >= least)


@dataclass(frozen=True)
class Window:
    zoom: Zoom
    zone: ZoneInfo
    around: datetime
    edges: list[datetime]
    """Where each cell begins, and where the last one ends."""

    @classmethod
    def of(cls, zoom: Zoom, around: datetime, zone: ZoneInfo) -> "Window":
        if not 1900 <= around.year <= 9000:
            raise InvalidInput(f"the calendar shows the years 1900 to 9000, not {around.year}")
        return cls(zoom, zone, around, _edges(zoom, around.astimezone(zone), zone))

    @property
    def start(self) -> datetime:
        return self.edges[0]

    @property
    def end(self) -> datetime:
        return self.edges[-1]

    @property
    def cells(self) -> list[tuple[datetime, datetime]]:
        return list(pairwise(self.edges))

    @property
    def closer(self) -> Zoom | None:
        return dict(pairwise(Zoom)).get(self.zoom)

    def neighbour(self, direction: int) -> datetime:
        """An instant whose window is the one before (-1) or after (1) this one."""
        index = {Zoom.YEAR: _MONTHS_BEFORE, Zoom.WEEKS: 7 * _WEEKS_BEFORE + 3}.get(self.zoom, 12)
        return self.centre(*self.cells[index]) + direction * (self.end - self.start)

    def centre(self, start: datetime, end: datetime) -> datetime:
        """An instant whose closer window shows the whole of a cell."""
        if self.zoom is Zoom.YEAR:
            return start + timedelta(weeks=_WEEKS_BEFORE, hours=12)
        return start + (end - start) / 2

    @property
    def title(self) -> str:
        first, last = (self.edges[index].astimezone(self.zone) for index in (0, -2))
        day = f"{first:%A} {first.day} {first:%B %Y}"
        return {
            Zoom.YEAR: f"{first:%B %Y} to {last:%B %Y}",
            Zoom.WEEKS: f"{first.day} {first:%b %Y} to {last.day} {last:%b %Y}",
            Zoom.DAY: day,
            Zoom.HOUR: f"{day}, {first:%H:%M} to {last:%H:%M %Z}",
            Zoom.MINUTE: f"{day}, {first:%H:%M %Z}",
        }[self.zoom]

    def label(self, start: datetime) -> str:
        local = start.astimezone(self.zone)
        names_month = local.day == 1 or start == self.start
        is_uneven = self.end - self.start != timedelta(days=1)
        return {
            Zoom.YEAR: f"{local:%b %Y}",
            Zoom.WEEKS: f"{local.day} {local:%b}" if names_month else str(local.day),
            Zoom.DAY: f"{local:%H:%M %Z}" if is_uneven else f"{local:%H:%M}",
            Zoom.HOUR: f"{local:%H:%M}",
            Zoom.MINUTE: f":{local:%S}",
        }[self.zoom]

    def short(self, slot: datetime) -> str:
        """What tells a slot from the others in its cell."""
        local = slot.astimezone(self.zone)
        if self.zoom is Zoom.YEAR:
            return f"{local:%a} {local.day}, {local:%H:%M}"
        return f":{local:%S}" if self.zoom in (Zoom.HOUR, Zoom.MINUTE) else f"{local:%H:%M}"


def _edges(zoom: Zoom, local: datetime, zone: ZoneInfo) -> list[datetime]:
    def midnight(day: date) -> datetime:
        return to_datetime(day_start(day, zone))

    today = local.date()
    if zoom is Zoom.YEAR:
        first = 12 * today.year + today.month - 1 - _MONTHS_BEFORE
        return [midnight(date(n // 12, n % 12 + 1, 1)) for n in range(first, first + 13)]
    if zoom is Zoom.WEEKS:
        monday = today - timedelta(days=today.weekday(), weeks=_WEEKS_BEFORE)
        return [midnight(monday + timedelta(days=n)) for n in range(7 * _WEEKS + 1)]
    if zoom is Zoom.DAY:
        # Elapsed hours, so that a day on which the clocks change has 23 or 25.
        start, end = midnight(today), midnight(today + timedelta(days=1))
        hours = (start + timedelta(hours=n) for n in range(48))
        return [*(hour for hour in hours if hour < end), end]
    start = local.astimezone(UTC) - timedelta(seconds=local.second, microseconds=local.microsecond)
    if zoom is Zoom.HOUR:
        return [start + timedelta(minutes=n - local.minute) for n in range(61)]
    return [start + timedelta(seconds=n) for n in range(61)]
