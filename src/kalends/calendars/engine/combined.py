"""Series made from other series."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from kalends.calendars.engine.series import BuiltinSeries, Marks
from kalends.calendars.engine.years import CYCLE_YEARS
from kalends.calendars.engine.zoned import Zoned
from kalends.instants import DAY, EARLIEST, LATEST, SECOND, Micros

Stretch: TypeAlias = tuple[Micros, Micros]
"""A first and a last instant, both included."""

_PATIENCE = CYCLE_YEARS * 366 * DAY


def union(parts: Sequence[BuiltinSeries]) -> BuiltinSeries:
    if len(parts) > 1:
        parts = Zoned.merge_alike(parts)
    return parts[0] if len(parts) == 1 else _Union(parts)


class _Union(BuiltinSeries):
    __slots__ = ("_parts",)

    def __init__(self, parts: Sequence[BuiltinSeries]) -> None:
        self._parts = parts

    def next_after(self, after: Micros) -> Micros | None:
        slots = [part.next_after(after) for part in self._parts]
        return min((slot for slot in slots if slot is not None), default=None)

    def count(self, after: Micros, through: Micros, limit: int) -> int:
        total = 0
        heads = {part: part.next_after(after) for part in self._parts}
        while total < limit:
            due = {part: at for part, at in heads.items() if at is not None and at <= through}
            if not due:
                break
            first, rival, *_ = [*sorted(due.values()), through + 1]
            # Up to its nearest rival a part counts for itself. Close ones are overlaid for a day.
            stop = min(through, max(rival, first + DAY) - 1)
            active = [part for part, at in due.items() if at <= stop]
            if len(active) == 1:
                total += active[0].count(first - 1, stop, limit)
            else:
                total += _count_distinct(active, first - 1, stop)
            heads.update({part: part.next_after(stop) for part in active})
        return min(total, limit)

    def marks(self, after: Micros, through: Micros) -> Iterator[Marks]:
        for part in self._parts:
            yield from part.marks(after, through)


def _count_distinct(parts: Sequence[BuiltinSeries], after: Micros, through: Micros) -> int:
    by_fraction: dict[Micros, int] = {}
    for part in parts:
        for instant, mask in part.marks(after, through):
            seconds, fraction = divmod(instant - after, SECOND)
            by_fraction[fraction] = by_fraction.get(fraction, 0) | mask << seconds
    return sum(mask.bit_count() for mask in by_fraction.values())


class Within(BuiltinSeries):
    """The slots that fall in certain stretches.

    `stretch_from(instant)` gives the stretch that holds the instant, else the next, else None.
    """

    __slots__ = ("_inner", "_stretch_from")

    def __init__(
        self, inner: BuiltinSeries, stretch_from: Callable[[Micros], Stretch | None]
    ) -> None:
        self._inner = inner
        self._stretch_from = stretch_from

    def next_after(self, after: Micros) -> Micros | None:
        # Slots and stretches can miss each other for ever: a step of a week, on the wrong weekday.
        give_up = None
        instant = max(after + 1, EARLIEST)
        while instant <= LATEST and (stretch := self._stretch_from(instant)):
            slot = self._inner.next_after(max(instant, stretch[0]) - 1)
            if slot is None or slot <= stretch[1]:
                return slot
            if give_up is None:
                give_up = slot + _PATIENCE
            elif instant > give_up:
                break
            instant = slot
        return None

    def count(self, after: Micros, through: Micros, limit: int) -> int:
        total = 0
        for piece in self._pieces(after, through):
            total += self._inner.count(*piece, limit - total)
            if total == limit:
                break
        return total

    def marks(self, after: Micros, through: Micros) -> Iterator[Marks]:
        for piece in self._pieces(after, through):
            yield from self._inner.marks(*piece)

    def _pieces(self, after: Micros, through: Micros) -> Iterator[tuple[Micros, Micros]]:
        after, through = max(after, EARLIEST - 1), min(through, LATEST)
        while after < through and (stretch := self._stretch_from(after + 1)):
            first, last = stretch
            if first <= through:
                yield max(after, first - 1), min(through, last)
            after = last


class FirstFew(BuiltinSeries):
    """Only the first slots of a series that has a beginning."""

    __slots__ = ("_inner", "_most", "_verified")

    def __init__(self, inner: BuiltinSeries, most: int) -> None:
        self._inner = inner
        self._most = most
        # An instant not past the end, and the slots through it. One tuple, so threads need no lock.
        self._verified = (EARLIEST - 1, 0)

    def next_after(self, after: Micros) -> Micros | None:
        if not self._lasts_through(after):
            return None
        slot = self._inner.next_after(after)
        return slot if slot is not None and self._lasts_through(slot) else None

    def count(self, after: Micros, through: Micros, limit: int) -> int:
        if not self._lasts_through(through):
            limit = min(limit, self._most - self._inner.count(EARLIEST - 1, after, self._most))
        return self._inner.count(after, through, limit)

    def marks(self, after: Micros, through: Micros) -> Iterator[Marks]:
        if not self._lasts_through(through):
            instants = range(after + 1, through + 1)
            through = after + bisect_left(instants, True, key=lambda t: not self._lasts_through(t))
        return self._inner.marks(after, through)

    def _lasts_through(self, instant: Micros) -> bool:
        """Whether no slot up to this instant is one too many."""
        verified, seen = self._verified
        if instant > verified:
            seen += self._inner.count(verified, instant, self._most - seen + 1)
            if seen > self._most:
                return False
            self._verified = instant, seen
        return True
