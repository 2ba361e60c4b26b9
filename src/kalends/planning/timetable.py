"""A timing made ready for questions about its slots."""

from collections.abc import Iterator
from functools import lru_cache

from kalends.calendars import Blackouts, HolidayLists, Series, find_zone
from kalends.calendars.engine.series import Listed
from kalends.instants import EARLIEST, LATEST, Micros, duration
from kalends.model.policies import CatchUp, Overlap
from kalends.model.schedule import Timing, first_instant, last_instant
from kalends.model.timing_json import timing_from_text
from kalends.planning.answers import Answers
from kalends.planning.ledger import Source, Span

# How far a count that is only reported goes before it settles for a lower bound.
COUNTED_SLOTS = 1_000_001
ASKED_SLOTS = 250


class Timetable(Series):
    """A calendar's slots between `start` and `until`, and the policies that apply to them."""

    def __init__(self, timing: Timing, lists: HolidayLists, answers: Answers | None = None) -> None:
        self.timing = timing
        self.zone = zone = find_zone(timing.zone)
        start = first_instant(timing.start, zone) if timing.start else None
        self._before_start = EARLIEST if start is None else start - 1
        self._until = last_instant(timing.until, zone) if timing.until else LATEST
        self.answers = answers
        self._series = answers or timing.when.series(zone, start, lists)
        self.blackouts = Blackouts(timing.exclude, zone, lists) if timing.exclude else None
        self.jitter = duration(timing.jitter, "jitter") if timing.jitter else 0
        replays = isinstance(timing.misfire, CatchUp)
        self.overlap: Overlap = timing.overlap or ("wait" if replays else "skip")

    def next_after(self, after: Micros) -> Micros | None:
        if after >= self._until:
            return None
        slot = self._series.next_after(max(after, self._before_start))
        return None if slot is None or slot > self._until else slot

    def count(self, after: Micros, through: Micros, limit: int) -> int:
        after, through = max(after, self._before_start), min(through, self._until)
        return self._series.count(after, through, limit) if after < through else 0

    def known_through(self, after: Micros) -> Micros:
        """How far from `after` every slot is known without asking a provider."""
        if self.answers is None:
            return LATEST
        return self.answers.known_through(max(after, self._before_start))

    def series_of(self, source: Source) -> Series:
        if source is None:
            return self
        return Listed(source) if isinstance(source, tuple) else timetable_of(source)

    def trimmed(self, span: Span) -> Span | None:
        """The span made to begin at its first slot, or None if it has none."""
        if span.after >= span.through:
            return None
        first = self.series_of(span.source).next_after(span.after)
        if first is None or first > span.through:
            return None
        return span if first == span.after + 1 else Span(first - 1, *span[1:])

    def slots(self, span: Span) -> Iterator[Micros]:
        series, slot = self.series_of(span.source), span.after
        while slot < span.through:
            found = series.next_after(slot)
            if found is None or found > span.through:
                return
            yield (slot := found)

    def size(self, span: Span, limit: int) -> int:
        """How many slots a trimmed span has, up to a limit."""
        if limit <= 1 or span.after + 1 == span.through:
            return min(limit, 1)
        return 1 + self.series_of(span.source).count(span.after + 1, span.through, limit - 1)

    def tally(self, span: Span) -> tuple[int, bool]:
        """How many slots a trimmed span has, for a report, and whether that is exact."""
        limit = ASKED_SLOTS if self.answers and span.source is None else COUNTED_SLOTS
        size = self.size(span, limit)
        return size, size < limit

    def listed(self, span: Span) -> Span:
        """The span with its slots written out, so that it no longer depends on the calendar."""
        return span._replace(source=tuple(self.slots(span)))


read_timing = lru_cache(maxsize=1024)(timing_from_text)


@lru_cache(maxsize=1024)
def timetable_of(timing: str) -> Timetable:
    """The timetable of a stored timing that needs no provider and no stored list."""
    return Timetable(read_timing(timing), {})
