"""The slots of a recurrence: those of its rules and RDATEs, less its EXDATEs."""

from bisect import bisect_left
from collections.abc import Iterable
from datetime import datetime
from operator import itemgetter

from kalends.calendars.engine.combined import FirstFew, Stretch, Within, union
from kalends.calendars.engine.pattern import Pattern
from kalends.calendars.engine.series import BuiltinSeries, Listed
from kalends.calendars.engine.timeline import Timeline, timeline_of
from kalends.calendars.engine.years import CYCLE_YEARS, LAST_YEAR, day_number, wall_seconds
from kalends.calendars.engine.zoned import ChangeRule, Zoned
from kalends.calendars.rrule.expansion import expand
from kalends.calendars.rrule.rule import Rule, Stamp
from kalends.errors import InvalidInput
from kalends.instants import DAY, EARLIEST, LATEST, SECOND, Micros

_AS_THE_RFC_SAYS = ChangeRule("keep_offset", both_passes=False)


class Recurrence:
    def __init__(
        self, start: Stamp, rules: list[Rule], added: list[Stamp], removed: list[Stamp]
    ) -> None:
        if not 1 < start.wall.year < LAST_YEAR:
            raise InvalidInput(f"DTSTART {start.wall.date()} is outside the years 2 to 9998")
        self.start, self.rules, self.added, self.removed = start, rules, added, removed
        self._patterns = [_checked_pattern(rule, start.wall) for rule in rules]

    def series(self, timeline: Timeline, shift_days: int = 0) -> BuiltinSeries:
        """A DTSTART that has a zone of its own overrides `timeline`."""
        if self.start.zone:
            timeline = timeline_of(self.start.zone)
        clock = _Clock(timeline, shift_days)
        begins = clock.instant(self.start)
        parts: list[BuiltinSeries] = []
        for rule, pattern in zip(self.rules, self._patterns, strict=True):
            ends = clock.stretch(rule.until)[1] if rule.until else LATEST
            part = _within(Zoned(pattern, timeline, _AS_THE_RFC_SAYS, shift_days), [(begins, ends)])
            parts.append(FirstFew(part, rule.count) if rule.count else part)
        listed = self.added if self.rules else [self.start, *self.added]
        if listed:
            parts.append(Listed(clock.instant(self._timed(stamp)) for stamp in listed))
        if not self.removed:
            return union(parts)
        return _within(union(parts), _between(map(clock.stretch, self.removed)))

    def _timed(self, stamp: Stamp) -> Stamp:
        """A bare date takes DTSTART's time of day."""
        if not stamp.whole_day:
            return stamp
        return Stamp(datetime.combine(stamp.wall, self.start.wall.time()))


def _checked_pattern(rule: Rule, start: datetime) -> Pattern:
    pattern = expand(rule, start)
    if pattern.first_from(wall_seconds(start), min(start.year + CYCLE_YEARS, LAST_YEAR)) is None:
        raise InvalidInput(
            f"the rule {rule.text!r:.200} would never match: nothing fits all its parts "
            f"in the {CYCLE_YEARS} years from {start.date()}"
        )
    return pattern


class _Clock:
    """Turns stamps into instants, in the recurrence's zone and moved by its shift."""

    def __init__(self, timeline: Timeline, shift_days: int) -> None:
        self._timeline = timeline
        self._shift_days = shift_days

    def instant(self, stamp: Stamp) -> Micros:
        wall = wall_seconds(stamp.wall) * SECOND
        if stamp.zone and timeline_of(stamp.zone) is not self._timeline:
            instant = timeline_of(stamp.zone).instant(wall, keep_offset=True)
            if not self._shift_days:
                return instant
            wall = self._timeline.wall(instant)
        return self._timeline.instant(wall + self._shift_days * DAY, keep_offset=True)

    def stretch(self, stamp: Stamp) -> Stretch:
        """The one instant of a time, or the whole local day of a date."""
        if not stamp.whole_day:
            return (self.instant(stamp),) * 2
        day = day_number(stamp.wall) + self._shift_days
        return self._timeline.day_start(day), self._timeline.day_start(day + 1) - 1


def _within(series: BuiltinSeries, stretches: list[Stretch]) -> BuiltinSeries:
    def stretch_from(instant: Micros) -> Stretch | None:
        index = bisect_left(stretches, instant, key=itemgetter(1))
        return stretches[index] if index < len(stretches) else None

    return Within(series, stretch_from)


def _between(holes: Iterable[Stretch]) -> list[Stretch]:
    """All of time except the holes."""
    stretches = []
    free_from = EARLIEST
    for first, last in sorted(holes):
        if first > free_from:
            stretches.append((free_from, first - 1))
        free_from = max(free_from, last + 1)
    return [*stretches, (free_from, max(free_from, LATEST))]
