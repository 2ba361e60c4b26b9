"""Times as people type them, and as they read them."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal, TypeAlias

from kalends.calendars import day_start, find_zone
from kalends.errors import InvalidInput
from kalends.instants import duration, to_datetime, to_micros, to_timedelta
from kalends.model.local_time import LocalTime
from kalends.model.schedule import last_instant

Ambiguous: TypeAlias = Literal["earlier", "later"] | None

_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_NUMBER = r"([0-9]+(?:\.[0-9]+)?)"
_PART = re.compile(rf"{_NUMBER} *([smhdw]?)")
_LENGTH = re.compile(rf"{_NUMBER}|({_NUMBER} *[smhdw] *)+")
_RELATIVE = re.compile(r"(?:\+|in )(?P<ahead>.+)|(?P<back>.+) ago")
_ZONE_NAME = re.compile(r" ([A-Z]{3,5}|[+-]\d\d(\d\d)?)$")
_DAYS_FROM_TODAY = {"yesterday": -1, "today": 0, "tomorrow": 1}


def read_duration(text: str) -> timedelta:
    """A number of seconds, or a length such as 90s, 15m or 1d12h."""
    if not is_duration(text):
        raise InvalidInput(f"{text!r:.60} is not a length of time such as 90s, 15m, 2h or 1d12h")
    parts = _PART.findall(text.lower())
    seconds = sum(float(number) * _SECONDS[unit or "s"] for number, unit in parts)
    return to_timedelta(duration(seconds, "a length of time", least=0))


def is_duration(text: str) -> bool:
    return bool(_LENGTH.fullmatch(text.strip().lower()))


class Times:
    """Reads and shows times in one zone."""

    def __init__(self, zone: str, now: Callable[[], datetime]) -> None:
        self.zone = find_zone(zone)
        self._now = now

    def show(self, instant: datetime | None) -> str:
        if instant is None:
            return ""
        local = instant.astimezone(self.zone)
        return f"{local:%Y-%m-%d %H:%M{':%S' if local.second else ''} %Z}"

    def read(self, text: str) -> date:
        """What was typed: a day, a naive local time, or an instant."""
        words = " ".join(text.lower().split())
        if words == "now":
            return self._now()
        if relative := _RELATIVE.fullmatch(words):
            length = read_duration(relative["ahead"] or relative["back"])
            return self._now() + (length if relative["ahead"] else -length)
        day, _, clock = words.partition(" ")
        if day in _DAYS_FROM_TODAY:
            today = self._now().astimezone(self.zone).date()
            day = (today + timedelta(days=_DAYS_FROM_TODAY[day])).isoformat()
        spelled = f"{day} {'0' * (clock[1:2] == ':')}{clock}".strip().upper()
        named = _ZONE_NAME.search(spelled)
        spelled = spelled[: named.start()] if named else spelled
        try:
            typed = (date if len(spelled) <= 10 else datetime).fromisoformat(spelled)
        except ValueError:
            raise InvalidInput(
                f"{text!r:.60} is not a time such as 2027-03-01, '2027-03-01 09:00', "
                "2027-03-01T09:00+01:00, 'yesterday 02:00', '2h ago' or +15m"
            ) from None
        if not 2 < typed.year < 9998:
            raise InvalidInput(f"{text!r:.60} is outside the years 3 to 9997")
        return self._in_named_zone(typed, named[1]) if named else typed

    def day_or_instant(self, text: str) -> date:
        typed = self.read(text)
        return self.instant(text) if isinstance(typed, datetime) else typed

    def instant(self, text: str) -> datetime:
        """A bare day is its first instant."""
        when = self.when(text)
        return when.instant if isinstance(when, LocalTime) else when

    def last_instant(self, text: str) -> datetime:
        """A bare day is its last instant."""
        return to_datetime(last_instant(self.day_or_instant(text), self.zone))

    def when(self, text: str, ambiguous: Ambiguous = None) -> datetime | LocalTime:
        """An instant or, so that a run can keep what was typed, a local time."""
        typed = self.read(text)
        if not isinstance(typed, datetime):
            return to_datetime(day_start(typed, self.zone))
        if typed.tzinfo:
            return to_datetime(to_micros(typed))
        earlier, later = (typed.replace(tzinfo=self.zone, fold=fold) for fold in (0, 1))
        if ambiguous is None and earlier.timestamp() < later.timestamp():
            raise InvalidInput(
                f"{typed} happens twice in {self.zone.key}: "
                f"write {earlier.isoformat()} or {later.isoformat()}"
            )
        return LocalTime(typed, self.zone.key, ambiguous)

    def meanings(self, typed: datetime) -> list[datetime]:
        """The instants at which a calendar may fire for a time: two, around a clock change."""
        if typed.tzinfo:
            return [typed]
        first, second = (typed.replace(tzinfo=self.zone, fold=n).astimezone(UTC) for n in (0, 1))
        if first <= second:
            return sorted({first, second})
        gap_end = second.replace(second=0, microsecond=0)
        while gap_end.astimezone(self.zone).replace(tzinfo=None) < typed:
            gap_end += timedelta(minutes=1)
        return [gap_end, first]

    def _in_named_zone(self, typed: date, name: str) -> datetime:
        """Reads back what `show` wrote. An abbreviation means something only within its zone."""
        if isinstance(typed, datetime) and typed.tzinfo is None:
            if name == "UTC":
                return typed.replace(tzinfo=UTC)
            for fold in (0, 1):
                local = typed.replace(tzinfo=self.zone, fold=fold)
                if str(local.tzname()).upper() == name:
                    return local.astimezone(UTC)
        raise InvalidInput(
            f"{typed} is not {name} in {self.zone.key}: leave it out, or add an offset like +01:00"
        )


def midnight(moment: date) -> datetime:
    return datetime.combine(moment, time())
