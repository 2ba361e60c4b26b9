"""What every calendar can do, and the calendars that are made from others."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from datetime import date
from types import MappingProxyType
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

from kalends.calendars import english
from kalends.calendars.engine.combined import union
from kalends.calendars.engine.days import Period
from kalends.calendars.engine.series import BuiltinSeries, Series
from kalends.calendars.engine.timeline import Timeline, timeline_of
from kalends.calendars.engine.years import date_of
from kalends.calendars.values import Value
from kalends.errors import InvalidInput
from kalends.instants import Micros
from kalends.limits import RULES_PER_SCHEDULE, check_count, check_key, check_text

HolidayLists: TypeAlias = Mapping[str, Mapping[date, str]]
"""The lists kept in the database: name, then day, then label."""

NO_LISTS: HolidayLists = MappingProxyType({})
_LONGEST_SHIFT = 3_660


class Setting:
    """All that a calendar's slots depend on besides the calendar."""

    __slots__ = ("lists", "shift_days", "start", "timeline")

    def __init__(
        self, timeline: Timeline, start: Micros | None, lists: HolidayLists, shift_days: int = 0
    ) -> None:
        self.timeline = timeline
        self.start = start
        self.lists = lists
        self.shift_days = shift_days


class Calendar(Value):
    """A rule that yields slots. `str()` gives it as an English sentence."""

    @property
    def needs_start(self) -> bool:
        """Whether only the schedule's start can say which periods count."""
        return False

    @property
    def period(self) -> Period | None:
        """The stretch of local time that the calendar repeats over, if it names one."""
        return None

    @property
    def stored_lists(self) -> frozenset[str]:
        """The names of the holiday lists that it reads from the database."""
        return frozenset()

    def series(
        self, zone: ZoneInfo, start: Micros | None = None, lists: HolidayLists = NO_LISTS
    ) -> Series:
        """The slots in a zone. `start` fixes the phase, and does not cut off earlier slots."""
        return self._series(Setting(timeline_of(zone), start, lists))

    def shifted(self, days: int) -> "Calendar":
        """The same local times, that many days later, or earlier if negative."""
        return Shifted(self, days) if _check_shift(days) else self

    @abstractmethod
    def _series(self, setting: Setting) -> BuiltinSeries: ...

    def _check_shiftable(self) -> None:
        """Refuse, if the calendar has no local times to move."""

    def _unless_out_of_phase(self, series: BuiltinSeries, setting: Setting) -> BuiltinSeries:
        """Refuse steps that miss the chosen days for ever, which only the start can show."""
        origin = setting.start or 0
        if series.next_after(origin - 1) is None:
            day = date_of(setting.timeline.day_at(origin))
            raise InvalidInput(
                f"'{self}' would never match: counted from {english.WEEKDAYS[day.weekday()]} "
                f"{english.long_date(day)}, no step lands on those days; pass a start that does"
            )
        return series


class Shifted(Calendar):
    """What `Calendar.shifted` returns."""

    kind = "shifted"
    _required = ("calendar", "days")

    calendar: Calendar
    days: int

    def __init__(self, calendar: Calendar, days: int) -> None:
        calendar._check_shiftable()
        self._set(calendar=calendar, days=_check_shift(days))

    @property
    def needs_start(self) -> bool:
        return self.calendar.needs_start

    @property
    def period(self) -> Period | None:
        return self.calendar.period

    @property
    def stored_lists(self) -> frozenset[str]:
        return self.calendar.stored_lists

    def shifted(self, days: int) -> Calendar:
        return self.calendar.shifted(self.days + _check_shift(days))

    def _series(self, setting: Setting) -> BuiltinSeries:
        moved = Setting(setting.timeline, setting.start, setting.lists, self.days)
        return self.calendar._series(moved)

    def _arguments(self) -> dict[str, Any]:
        return {"calendar": self.calendar, "days": self.days}

    def __repr__(self) -> str:
        return f"{self.calendar!r}.shifted(days={self.days})"

    def __str__(self) -> str:
        direction = "later" if self.days > 0 else "earlier"
        return f"{self.calendar}, moved {english.quantity(abs(self.days), 'day')} {direction}"


class AnyOf(Calendar):
    """The union of calendars, which is what a list of them means. A shared instant is one slot."""

    kind = "any_of"
    _required = ("members",)

    members: tuple[Calendar, ...]

    def __init__(self, members: Sequence[Calendar]) -> None:
        if isinstance(members, str) or not isinstance(members, Sequence):
            raise _not_a_calendar(members)
        flat: list[Calendar] = []
        for member in members:
            if isinstance(member, Provider):
                raise InvalidInput(f"{member!r:.80} stands alone: take it out of the list")
            if not isinstance(member, Calendar):
                raise _not_a_calendar(member)
            flat += member.members if isinstance(member, AnyOf) else [member]
            if len(flat) > RULES_PER_SCHEDULE:
                raise InvalidInput(f"too many calendars; the limit is {RULES_PER_SCHEDULE:,}")
        if not flat:
            raise InvalidInput("a list of calendars must hold at least one")
        self._set(members=tuple(flat))

    @property
    def needs_start(self) -> bool:
        return any(member.needs_start for member in self.members)

    @property
    def period(self) -> Period | None:
        periods = {member.period for member in self.members}
        return periods.pop() if len(periods) == 1 else None

    @property
    def stored_lists(self) -> frozenset[str]:
        return frozenset(name for member in self.members for name in member.stored_lists)

    def shifted(self, days: int) -> "AnyOf":
        # Moving each member keeps every union flat, so that the limit on its size holds.
        return AnyOf([member.shifted(days) for member in self.members])

    def _series(self, setting: Setting) -> BuiltinSeries:
        return union([member._series(setting) for member in self.members])

    def _arguments(self) -> dict[str, Any]:
        return {"members": list(self.members)}

    def __repr__(self) -> str:
        return f"AnyOf({list(self.members)!r})"

    def __str__(self) -> str:
        first, *others = map(str, self.members)
        return "; and ".join([first, *map(english.mid_sentence, others)])


class Provider(Calendar):
    """The application's own calendar: the key of a provider, and a string to hand to it."""

    kind = "provider"
    _required = ("key",)
    _optional = ("config",)

    key: str
    config: str | None

    def __init__(self, key: str, config: str | None = None) -> None:
        self._set(
            key=check_key(key, "a provider's key"),
            config=None if config is None else check_text(config, "a provider's config"),
        )

    def _series(self, setting: Setting) -> BuiltinSeries:
        raise InvalidInput(
            f"only the provider {self.key!r} knows its slots: store the schedule and preview it"
        )

    def _check_shiftable(self) -> None:
        raise InvalidInput(f"a Provider cannot be shifted: let {self.key!r} answer with other days")

    def _arguments(self) -> dict[str, Any]:
        return {"key": self.key, "config": self.config}

    def __str__(self) -> str:
        return f"Whenever the provider {self.key!r} says"


def as_calendar(when: Calendar | Sequence[Calendar]) -> Calendar:
    """A schedule's `when` as one calendar."""
    return when if isinstance(when, Calendar) else AnyOf(when)


def _check_shift(days: int) -> int:
    return check_count(days, "the days of a shift", least=-_LONGEST_SHIFT, most=_LONGEST_SHIFT)


def _not_a_calendar(given: object) -> InvalidInput:
    example = "Daily('09:00') or Every(minutes=5)"
    if isinstance(given, str):
        example = f"{'RRule' if 'FREQ=' in given.upper() else 'Cron'}({given!r:.80})"
    return InvalidInput(f"{given!r:.80} is not a calendar: use one such as {example}")
