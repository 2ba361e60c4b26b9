"""Where holidays come from: a list of dates, or the `holidays` package."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING, Protocol

from kalends.calendars.engine.years import day_number, year_of
from kalends.errors import InvalidInput, did_you_mean, needs_extra

if TYPE_CHECKING:
    from holidays import HolidayBase


class HolidaySource(Protocol):
    def between(self, first: int, last: int) -> Iterator[tuple[int, str]]:
        """Each day's number and label, in order, with both ends included."""


class ListedDays:
    def __init__(self, labels: Mapping[date, str]) -> None:
        self._labels = labels
        self._days = sorted(labels)

    def between(self, first: int, last: int) -> Iterator[tuple[int, str]]:
        start = bisect_left(self._days, first, key=day_number)
        for index in range(start, bisect_right(self._days, last, key=day_number)):
            day = self._days[index]
            yield day_number(day), self._labels[day]


class PublicDays:
    """The holidays of a country or a market, worked out a year at a time."""

    def __init__(self, entity: "HolidayBase") -> None:
        self._entity = entity
        self._years: dict[int, ListedDays] = {}

    def between(self, first: int, last: int) -> Iterator[tuple[int, str]]:
        first_year = max(year_of(first).number, self._entity.start_year)
        for year in range(first_year, min(year_of(last).number, self._entity.end_year) + 1):
            yield from (self._years.get(year) or self._work_out(year)).between(first, last)

    def _work_out(self, year: int) -> ListedDays:
        entity = self._entity
        # Left to itself, the package would word the labels by the host's locale.
        language = "en_US" if "en_US" in entity.supported_languages else entity.default_language
        found = type(entity)(years=year, subdiv=entity.subdiv, language=language, expand=False)
        days = ListedDays({day: label for day, label in found.items() if day.year == year})
        self._years[year] = days
        return days


@lru_cache(maxsize=1024)
def public_days(kind: str, code: str, subdiv: str | None) -> PublicDays:
    """Look up a "country" or a "market". Refuses a code that the package does not know."""
    with needs_extra("holidays"):
        import holidays

    find = holidays.country_holidays if kind == "country" else holidays.financial_holidays
    codes = holidays.registry.EntityLoader
    known = list(codes.get_country_codes() if kind == "country" else codes.get_financial_codes())
    if code not in known:
        example = "IT" if kind == "country" else "NYSE"
        hint = did_you_mean(code, known) or f": use a code such as {example!r}"
        raise InvalidInput(f"no holidays are known for the {kind} {code!r}{hint}")
    entity = find(code)
    if subdiv is None:
        return PublicDays(entity)
    spellings = {
        each.upper(): each for each in (*entity.subdivisions, *entity.subdivisions_aliases)
    }
    if subdiv.upper() not in spellings:
        choices = ", ".join(entity.subdivisions) or "none"
        raise InvalidInput(f"{code} has no subdivision {subdiv!r}; it has {choices}")
    return PublicDays(find(code, subdiv=spellings[subdiv.upper()]))
