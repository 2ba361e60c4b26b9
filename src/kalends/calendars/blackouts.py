"""A schedule's exclusions in its zone: which instants they cover, and when they let a slot go."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple, TypeAlias
from zoneinfo import ZoneInfo

from kalends.calendars.base import NO_LISTS, HolidayLists
from kalends.calendars.engine.timeline import timeline_of
from kalends.calendars.engine.years import day_number
from kalends.calendars.exclusions import Exclusion, Holidays
from kalends.calendars.holiday_sources import HolidaySource
from kalends.instants import DAY, EARLIEST, LATEST, SECOND, Micros, to_micros


class Window(NamedTuple):
    """Excluded instants, both ends included, that share a reason and a fate."""

    first: Micros
    last: Micros
    reason: str
    defer: bool


_Finder: TypeAlias = Callable[[Micros, Micros], Window | None]
"""Gives one exclusion's earliest window that has an instant from the first to the second."""


class _Rule(NamedTuple):
    find: _Finder
    defer: bool
    whole_days: bool


class Blackouts:
    def __init__(
        self,
        exclude: Sequence[Holidays | Exclusion],
        zone: ZoneInfo,
        lists: HolidayLists = NO_LISTS,
    ) -> None:
        self._timeline = timeline_of(zone)
        # Where two overlap, the earlier here decides. Deferring comes first, so nothing is lost.
        self._rules = sorted(
            (self._rule_for(each, lists) for each in exclude),
            key=lambda rule: (not rule.defer, rule.defer and not rule.whole_days),
        )

    def next_window(self, after: Micros, through: Micros) -> Window | None:
        """The earliest window that overlaps (after, through].

        It begins later than `after`, and may end later than `through`. Within it, a later slot is
        never released before an earlier one.
        """
        start, through = max(after + 1, EARLIEST), min(through, LATEST)
        found = [
            (max(start, window.first), rank, window)
            for rank, rule in enumerate(self._rules)
            if start <= through and (window := rule.find(start, through))
        ]
        if not found:
            return None
        first, rank, (_, last, reason, defer) = min(found)
        if defer and self._rules[rank].whole_days:
            last = min(last, self._end_of_rising_clock(first))
        for stronger in self._rules[:rank]:
            if takeover := stronger.find(first, min(last, LATEST)):
                last = takeover.first - 1
        return Window(first, last, reason, defer)

    def release(self, slot: Micros) -> Micros | None:
        """When a deferred slot is owed, clear of every exclusion. None if it is not deferred."""
        holder = next((rule for rule in self._rules if rule.find(slot, slot)), None)
        if holder is None or not holder.defer:
            return None
        instant = self._on_free_day(slot) if holder.whole_days else slot
        while instant < LATEST:
            if window := self._covering(instant, whole_days=False):
                instant = window.last + 1
            elif self._covering(instant, whole_days=True):
                instant = self._on_free_day(instant)
            else:
                return instant
        return LATEST

    def _covering(self, instant: Micros, *, whole_days: bool) -> Window | None:
        rules = (rule for rule in self._rules if rule.whole_days == whole_days)
        return next(filter(None, (rule.find(instant, instant) for rule in rules)), None)

    def _on_free_day(self, instant: Micros) -> Micros:
        """The same local time on the first day that is not excluded as a whole."""
        free = instant
        while free < LATEST and (window := self._covering(free, whole_days=True)):
            free = window.last + 1
        days = self._timeline.day_at(free) - self._timeline.day_at(instant)
        return max(free, self._timeline.instant(self._timeline.wall(instant) + days * DAY))

    def _end_of_rising_clock(self, instant: Micros) -> Micros:
        """The end of the local day, or sooner if the clocks go back before it."""
        end = self._timeline.day_start(self._timeline.day_at(instant) + 1)
        span = self._timeline.span_at(instant // SECOND)
        while span.stop * SECOND < end:
            span = self._timeline.span_at(span.stop)
            if span.jump < 0:
                return span.start * SECOND - 1
        return end - 1

    def _rule_for(self, exclusion: Holidays | Exclusion, lists: HolidayLists) -> _Rule:
        if isinstance(exclusion, Holidays):
            find = partial(self._find_holiday, exclusion.source(lists), exclusion.defer)
            return _Rule(find, exclusion.defer, whole_days=True)
        start, end = exclusion.start, exclusion.end
        if isinstance(start, datetime) and isinstance(end, datetime):
            edges = to_micros(start), to_micros(end) - 1
        else:
            edges = self._edges(day_number(start), day_number(end))
        window = Window(*edges, exclusion.reason, exclusion.defer)
        return _Rule(
            lambda first, last: window if _overlaps(window, first, last) else None,
            exclusion.defer,
            whole_days=not isinstance(start, datetime),
        )

    def _find_holiday(
        self, source: HolidaySource, defer: bool, first: Micros, last: Micros
    ) -> Window | None:
        for day, label in source.between(self._timeline.day_at(first), self._timeline.day_at(last)):
            window = Window(*self._edges(day, day), label, defer)
            if _overlaps(window, first, last):
                return window
        return None

    def _edges(self, first_day: int, last_day: int) -> tuple[Micros, Micros]:
        return self._timeline.day_start(first_day), self._timeline.day_start(last_day + 1) - 1


def _overlaps(window: Window, first: Micros, last: Micros) -> bool:
    # Also false for the empty window of a day that the zone skipped.
    return max(window.first, first) <= min(window.last, last)
