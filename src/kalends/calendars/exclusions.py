"""The days and stretches of time on which a schedule does not run."""

from collections.abc import Collection
from datetime import date, datetime
from typing import Any

from kalends.calendars import english
from kalends.calendars.arguments import (
    OneOrMore,
    read_day,
    read_flag,
    read_instant,
    read_moment,
    several,
)
from kalends.calendars.base import HolidayLists
from kalends.calendars.holiday_sources import HolidaySource, ListedDays, public_days
from kalends.calendars.values import Value
from kalends.errors import InvalidInput
from kalends.instants import to_datetime
from kalends.limits import check_key, check_text


class Holidays(Value):
    """Whole local days: a list kept in the database, a country's, a market's, or literal dates.

    With `defer`, a slot on such a day is owed at the same local time on the first free day.
    """

    kind = "holidays"
    _optional = ("name", "country", "subdiv", "market", "dates", "defer")

    name: str | None
    country: str | None
    subdiv: str | None
    market: str | None
    dates: tuple[date, ...] | None
    defer: bool

    def __init__(
        self,
        name: str | None = None,
        *,
        country: str | None = None,
        subdiv: str | None = None,
        market: str | None = None,
        dates: OneOrMore[date | str] | None = None,
        defer: bool = False,
    ) -> None:
        if sum(each is not None for each in (name, country, market, dates)) != 1:
            raise InvalidInput(
                "Holidays needs exactly one of a stored list's name, country=, market= and dates="
            )
        if subdiv is not None and country is None:
            raise InvalidInput(f"subdiv={subdiv!r:.40} needs a country")
        self._set(
            name=None if name is None else check_key(name, "a holiday list's name"),
            country=None if country is None else check_key(country, "country").upper(),
            subdiv=None if subdiv is None else check_key(subdiv, "subdiv"),
            market=None if market is None else check_key(market, "market").upper(),
            dates=None if dates is None else _read_dates(dates),
            defer=read_flag(defer, "defer"),
        )
        if self.country or self.market:
            self.source({})  # Refuses an unknown code now, and not when a slot is due.

    def source(self, lists: HolidayLists) -> HolidaySource:
        """The days themselves. `lists` must hold the stored list, if this names one."""
        if self.country:
            return public_days("country", self.country, self.subdiv)
        if self.market:
            return public_days("market", self.market, None)
        if self.name is None:
            return ListedDays(dict.fromkeys(self.dates or (), ""))
        if self.name not in lists:
            raise InvalidInput(
                f"the holiday list {self.name!r} is kept in the database: pass its days in lists="
            )
        return ListedDays(lists[self.name])

    def _arguments(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "country": self.country,
            "subdiv": self.subdiv,
            "market": self.market,
            "dates": None if self.dates is None else [day.isoformat() for day in self.dates],
            "defer": self.defer or None,
        }

    def __repr__(self) -> str:
        return super().__repr__().replace("(name=", "(", 1) if self.name else super().__repr__()

    def __str__(self) -> str:
        if self.dates is not None:
            return english.listing(map(english.long_date, self.dates)) if self.dates else "No dates"
        if self.name:
            return f"Holidays on the list {self.name!r}"
        place = f"{self.country}-{self.subdiv}" if self.subdiv else self.country
        return f"Public holidays in {place}" if place else f"Holidays of {self.market}"


def _read_dates(given: object) -> tuple[date, ...]:
    listed = (
        given
        if isinstance(given, Collection) and not isinstance(given, str)
        else several(given, "dates")
    )
    return tuple(sorted({read_day(each, "a holiday") for each in listed}))


class Exclusion(Value):
    """Whole local days with both ends included, or instants with the end left out.

    With `defer`, a slot inside it is owed when it ends, instead of being skipped.
    """

    kind = "exclusion"
    _required = ("start", "end")
    _optional = ("reason", "defer")

    start: date
    end: date
    reason: str
    defer: bool

    def __init__(
        self, start: date | str, end: date | str, *, reason: str = "", defer: bool = False
    ) -> None:
        first, last = _read_edge(start, "start"), _read_edge(end, "end")
        if isinstance(first, datetime) != isinstance(last, datetime):
            raise InvalidInput(
                f"an exclusion from {first} to {last} must be two dates or two instants"
            )
        if last < first or (last == first and isinstance(first, datetime)):
            raise InvalidInput(f"an exclusion from {first} to {last} is empty: end it later")
        self._set(
            start=first,
            end=last,
            reason=check_text(reason, "an exclusion's reason"),
            defer=read_flag(defer, "defer"),
        )

    def _arguments(self) -> dict[str, Any]:
        return {
            "start": self.start.isoformat(),
            "end": self.end.isoformat(),
            "reason": self.reason or None,
            "defer": self.defer or None,
        }

    def __str__(self) -> str:
        if isinstance(self.start, datetime) and isinstance(self.end, datetime):
            text = f"From {english.utc_time(self.start)} until {english.utc_time(self.end)}"
        elif self.start == self.end:
            text = f"On {english.long_date(self.start)}"
        else:
            text = f"From {english.long_date(self.start)} to {english.long_date(self.end)}"
        return f"{text} ({self.reason})" if self.reason else text


def _read_edge(given: object, which: str) -> date:
    what = f"an exclusion's {which}"
    edge = read_moment(given, what)
    return to_datetime(read_instant(edge, what)) if isinstance(edge, datetime) else edge
