"""A wall-clock pattern in a zone: the one place that decides what a clock change does to it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from kalends.calendars.engine.bits import cut, lowest
from kalends.calendars.engine.pattern import Pattern
from kalends.calendars.engine.series import BuiltinSeries, Marks
from kalends.calendars.engine.timeline import Span, Timeline
from kalends.calendars.engine.years import DAY_SECONDS
from kalends.instants import EARLIEST, LATEST, SECOND, Micros

_FIRST_SECOND, _LAST_SECOND = EARLIEST // SECOND, LATEST // SECOND
# Further than any clock has ever been moved.
_REACH = 2 * DAY_SECONDS
_WORTH_A_LEAP = 1_000 * DAY_SECONDS


class ChangeRule(NamedTuple):
    """What becomes of a match that the clocks skip, and of one that they repeat."""

    in_gap: Literal["at_end", "keep_offset", "drop"]
    both_passes: bool


FIXED_TIMES = ChangeRule("at_end", both_passes=False)


class Zoned(BuiltinSeries):
    __slots__ = ("_pattern", "_rule", "_shift", "_timeline")

    def __init__(
        self, pattern: Pattern, timeline: Timeline, rule: ChangeRule, shift_days: int
    ) -> None:
        self._pattern = pattern
        self._timeline = timeline
        self._rule = rule
        self._shift = shift_days * DAY_SECONDS

    @staticmethod
    def merge_alike(parts: Sequence[BuiltinSeries]) -> list[BuiltinSeries]:
        """The same slots in fewer series, which then count by the year and not by the day."""
        merged = []
        alike = defaultdict(list)
        for part in parts:
            if isinstance(part, Zoned) and part._pattern.is_sparse:
                alike[part._timeline, part._rule, part._shift // DAY_SECONDS].append(part._pattern)
            else:
                merged.append(part)
        for setting, patterns in alike.items():
            merged.append(
                Zoned(Pattern.merged(patterns) if patterns[1:] else patterns[0], *setting)
            )
        return merged

    def next_after(self, after: Micros) -> Micros | None:
        second = after // SECOND + 1 if after >= EARLIEST else _FIRST_SECOND
        while second <= _LAST_SECOND:
            span = self._timeline.span_at(second)
            if span.jump:
                ahead = self._mask(span, second, span.stop)
                slot = second + lowest(ahead) if ahead else span.stop
            else:
                offset = span.offset - self._shift
                wall = self._pattern.first_from(second + offset)
                slot = _LAST_SECOND + 2 * _REACH if wall is None else wall - offset
            if slot < span.stop:
                return slot * SECOND if slot <= _LAST_SECOND else None
            # Leap to near the match, unless the clocks may be about to repeat what lies behind.
            second = max(span.stop, slot - _REACH) if span.stop - second > _REACH else span.stop
        return None

    def count(self, after: Micros, through: Micros, limit: int) -> int:
        total = 0
        for span, start, stop in self._pieces(after, through):
            if span.jump:
                total += self._mask(span, start, stop).bit_count()
            else:
                offset = span.offset - self._shift
                total += self._pattern.count(start + offset, stop + offset, limit - total)
            if total >= limit:
                return limit
        return total

    def marks(self, after: Micros, through: Micros) -> Iterator[Marks]:
        for span, start, stop in self._pieces(after, through):
            yield start * SECOND, self._mask(span, start, stop)

    def _pieces(self, after: Micros, through: Micros) -> Iterator[tuple[Span, int, int]]:
        """The whole seconds in (after, through], span by span. Empty ones may be left out."""
        start = max(after // SECOND + 1, _FIRST_SECOND)
        end = min(through // SECOND, _LAST_SECOND) + 1
        while start < end:
            span = self._timeline.span_at(start)
            yield span, start, min(span.stop, end)
            start = span.stop
            if end - start > _WORTH_A_LEAP:
                slot = self.next_after(start * SECOND - 1)
                start = end if slot is None else slot // SECOND

    def _mask(self, span: Span, start: int, stop: int) -> int:
        """The slots in part of a span. Bit 0 is `start`."""
        if span.jump < 0 and not self._rule.both_passes:
            return 0
        offset = span.offset - self._shift
        slots = self._pattern.mask(start + offset, stop + offset)
        if span.jump > 0 and self._rule.in_gap != "drop":
            gap_end = span.start + offset
            skipped = self._pattern.mask(gap_end - span.jump, gap_end)
            moved = skipped if self._rule.in_gap == "keep_offset" else int(skipped != 0)
            slots |= cut(moved, start - span.start, stop - span.start)
        return slots
