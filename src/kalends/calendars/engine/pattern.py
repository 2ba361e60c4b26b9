"""The readings of a wall clock that a calendar matches, in seconds, before any zone applies."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import TypeAlias

from kalends.calendars.engine.bits import cut, lowest, mask_of, ones
from kalends.calendars.engine.years import DAY_SECONDS, LAST_YEAR, Year, year_of

_YEARS_KEPT = 64
_FEW_TIMES = 24


class Times:
    """Times of day, as ascending seconds since midnight."""

    __slots__ = ("_mask", "seconds")

    def __init__(self, seconds: Sequence[int]) -> None:
        self.seconds = seconds
        self._mask = 0

    @property
    def mask(self) -> int:
        if not self._mask:
            self._mask = mask_of(self.seconds, self.seconds[-1] + 1)
        return self._mask


@lru_cache(maxsize=256)
def clock_product(hours: Sequence[int], minutes: Sequence[int], seconds: Sequence[int]) -> Times:
    """Every combination of the three, each ascending."""
    in_hour = [minute * 60 + second for minute in minutes for second in seconds]
    times = [start + rest for start in [hour * 3600 for hour in hours] for rest in in_hour]
    return Times(array("i", times))  # A tenth of a list's size, and there can be 86,400.


Layer: TypeAlias = tuple[int, Times]
"""Some days of a year, and the times that they have. Layers share no day, and none is timeless."""


class Pattern:
    """Works out each year when it is first asked about, so that age costs nothing."""

    __slots__ = ("_layers_in", "_years", "is_sparse")

    def __init__(
        self, layers_in: Callable[[Year], Sequence[Layer]], is_sparse: bool = False
    ) -> None:
        self.is_sparse = is_sparse
        self._layers_in = layers_in
        self._years: dict[int, tuple[int, Sequence[Layer]]] = {}

    @staticmethod
    def uniform(days_in: Callable[[Year], int], times: Times) -> "Pattern":
        """The same times on each chosen day."""
        return Pattern(lambda year: [(days_in(year), times)], len(times.seconds) <= _FEW_TIMES)

    @staticmethod
    def merged(patterns: Sequence["Pattern"]) -> "Pattern":
        """Whatever any of them matches. Only sparse patterns are cheap to merge."""
        return Pattern(
            lambda year: _flatten(layer for each in patterns for layer in each._layers(year))
        )

    def first_from(self, wall: int, last_year: int = LAST_YEAR) -> int | None:
        """The first match at or after `wall`."""
        day, second = divmod(wall, DAY_SECONDS)
        year = year_of(day)
        days, layers = self._years.get(year.number) or self._work_out(year)
        ahead = days >> (day - year.first)
        if ahead & 1:
            seconds = _times_on(day - year.first, layers).seconds
            if second <= seconds[-1]:
                return wall - second + seconds[bisect_left(seconds, second)]
            ahead -= 1
        while not ahead:
            if year.number >= last_year:
                return None
            day = year.end
            year = year_of(day)
            ahead, layers = self._years.get(year.number) or self._work_out(year)
        day += lowest(ahead)
        return day * DAY_SECONDS + _times_on(day - year.first, layers).seconds[0]

    def count(self, start: int, stop: int, limit: int) -> int:
        """The matches from `start` up to `stop`. Past `limit`, it may stop counting."""
        total = 0
        while start < stop and total < limit:
            year = year_of(start // DAY_SECONDS)
            origin = year.first * DAY_SECONDS
            end = min(stop, year.end * DAY_SECONDS)
            for days, times in self._layers(year):
                total += _count_from(start - origin, days, times)
                total -= _count_from(end - origin, days, times)
            start = end
        return total

    def mask(self, start: int, stop: int) -> int:
        """The matches from `start` up to `stop`, a day or so later. Bit 0 is `start`."""
        first_day, second = divmod(start, DAY_SECONDS)
        found = 0
        for day in range(first_day, (stop - 1) // DAY_SECONDS + 1):
            year = year_of(day)
            for days, times in self._layers(year):
                if days >> (day - year.first) & 1:
                    found |= times.mask << (day - first_day) * DAY_SECONDS
        return cut(found, second, second + stop - start)

    def _layers(self, year: Year) -> Sequence[Layer]:
        return (self._years.get(year.number) or self._work_out(year))[1]

    def _work_out(self, year: Year) -> tuple[int, Sequence[Layer]]:
        if len(self._years) >= _YEARS_KEPT:
            self._years.clear()
        layers = self._layers_in(year)
        every_day = 0
        for days, _ in layers:
            every_day |= days
        known = self._years[year.number] = every_day, layers
        return known


def _flatten(layers: Iterable[Layer]) -> list[Layer]:
    """Split layers that share days into layers that do not."""
    groups: list[tuple[int, list[Times]]] = [(ones(366), [])]
    for days, times in layers:
        for index, (group, stack) in enumerate(groups[:]):
            if group & days:
                if group & ~days:
                    groups.append((group & ~days, stack[:]))
                stack.append(times)
                groups[index] = group & days, stack
    return [
        (group, Times(sorted({second for times in stack for second in times.seconds})))
        for group, stack in groups
        if stack
    ]


def _times_on(day: int, layers: Sequence[Layer]) -> Times:
    for days, times in layers:
        if days >> day & 1:
            return times
    raise LookupError(day)


def _count_from(into_year: int, days: int, times: Times) -> int:
    """A layer's matches from that many seconds into the year until its end."""
    day, second = divmod(into_year, DAY_SECONDS)
    ahead = days >> day
    passed = bisect_left(times.seconds, second) if ahead & 1 else 0
    return ahead.bit_count() * len(times.seconds) - passed
