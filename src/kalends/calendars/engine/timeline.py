"""A zone as a row of spans with one offset each, which `zoneinfo` itself does not expose."""

from bisect import bisect_left
from datetime import timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from kalends.instants import DAY, EARLIEST, EPOCH, LATEST, SECOND, Micros

_ONE_SECOND = timedelta(seconds=1)
_NAIVE_EPOCH = EPOCH.replace(tzinfo=None)
# Three days. No zone has changed its offset twice within that, so probing misses nothing.
_PROBE_STEP = 1 << 18
_BLOCK_BITS = 23
_MARGIN = 30 * DAY


class Span(NamedTuple):
    """Seconds since the epoch, from `start` up to `stop`, with one offset from UTC.

    The time just after a change is a span of its own, as long as the `jump` that the clocks made:
    for a negative jump, it is the second pass. Elsewhere `jump` is 0.
    """

    start: int
    stop: int
    offset: int
    jump: int


class Timeline:
    __slots__ = ("_blocks", "_zone")

    def __init__(self, zone: ZoneInfo) -> None:
        self._zone = zone
        self._blocks: dict[int, list[Span]] = {}

    def span_at(self, second: int) -> Span:
        block = second >> _BLOCK_BITS
        for span in self._blocks.get(block) or self._survey(block):
            if second < span.stop:
                break
        return span

    def wall(self, instant: Micros) -> Micros:
        """What the zone's clocks read at an instant."""
        return instant + self.span_at(instant // SECOND).offset * SECOND

    def instant(self, wall: Micros, *, keep_offset: bool = False) -> Micros:
        """When the clocks first read `wall`.

        A reading that they skip gives the end of the gap, or with `keep_offset` the instant at
        which they would have shown it. One outside the supported years stays outside them.
        """
        wall = max(EARLIEST - _MARGIN, min(wall, LATEST + _MARGIN))
        offset = self._zone.utcoffset(_NAIVE_EPOCH + timedelta(microseconds=wall))
        assert offset is not None
        instant = wall - offset // _ONE_SECOND * SECOND
        span = self.span_at(instant // SECOND)
        skipped = instant + span.offset * SECOND != wall
        return span.start * SECOND if skipped and not keep_offset else instant

    def day_start(self, day: int) -> Micros:
        return self.instant(day * DAY)

    def day_at(self, instant: Micros) -> int:
        """The local day. Once begun it stays, even if the clocks go back across midnight."""
        second = instant // SECOND
        start, _, offset, jump = self.span_at(second)
        return ((start - jump - 1 if jump < 0 else second) + offset) * SECOND // DAY

    def _survey(self, block: int) -> list[Span]:
        # Begin a step early, to see a change whose aftermath reaches into the block.
        start, stop = (block << _BLOCK_BITS) - _PROBE_STEP, (block + 1) << _BLOCK_BITS
        offset = self._offset_at(start)
        spans = []
        for probe in range(start + _PROBE_STEP, stop + 1, _PROBE_STEP):
            if jump := self._offset_at(probe) - offset:
                change = self._change_before(probe, offset)
                spans.append(Span(start, change, offset, 0))
                start, offset = change + abs(jump), offset + jump
                spans.append(Span(change, start, offset, jump))
        spans.append(Span(start, stop, offset, 0))
        self._blocks[block] = spans
        return spans

    def _change_before(self, probe: int, old_offset: int) -> int:
        seconds = range(probe - _PROBE_STEP, probe + 1)
        return seconds[bisect_left(seconds, True, key=lambda s: self._offset_at(s) != old_offset)]

    def _offset_at(self, second: int) -> int:
        offset = (EPOCH + _ONE_SECOND * second).astimezone(self._zone).utcoffset()
        assert offset is not None
        return offset // _ONE_SECOND


timeline_of = lru_cache(maxsize=2048)(Timeline)
