"""A calendar's slots in one zone, and the two series that need no wall clock."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from math import lcm
from typing import TypeAlias

from kalends.calendars.engine.bits import comb
from kalends.instants import EARLIEST, LATEST, SECOND, Micros

Marks: TypeAlias = tuple[Micros, int]
"""An instant and a set of numbers: there is a slot that many seconds after the instant."""


class Series(ABC):
    """Slots in ascending order. Safe to share between threads."""

    __slots__ = ()

    @abstractmethod
    def next_after(self, after: Micros) -> Micros | None:
        """The first slot strictly after `after`, if there is one."""

    @abstractmethod
    def count(self, after: Micros, through: Micros, limit: int) -> int:
        """How many slots lie in (after, through], or `limit` if that is fewer."""


class BuiltinSeries(Series):
    """A series that can also show its slots in bulk, which lets a union count shared ones once."""

    __slots__ = ()

    @abstractmethod
    def marks(self, after: Micros, through: Micros) -> Iterator[Marks]:
        """The slots in (after, through], a stretch of about a day, in no particular order."""


class Listed(BuiltinSeries):
    __slots__ = ("_instants",)

    def __init__(self, instants: Iterable[Micros]) -> None:
        self._instants = sorted({each for each in instants if EARLIEST <= each <= LATEST})

    def next_after(self, after: Micros) -> Micros | None:
        index = bisect_right(self._instants, after)
        return self._instants[index] if index < len(self._instants) else None

    def count(self, after: Micros, through: Micros, limit: int) -> int:
        return min(limit, len(self._indexes(after, through)))

    def marks(self, after: Micros, through: Micros) -> Iterator[Marks]:
        return ((self._instants[index], 1) for index in self._indexes(after, through))

    def _indexes(self, after: Micros, through: Micros) -> range:
        return range(bisect_right(self._instants, after), bisect_right(self._instants, through))


class Elapsed(BuiltinSeries):
    """Every instant that is a whole number of steps from the origin, on either side of it."""

    __slots__ = ("_origin", "_step")

    def __init__(self, origin: Micros, step: Micros) -> None:
        self._origin = origin
        self._step = step

    def next_after(self, after: Micros) -> Micros | None:
        slot = self._following(after)
        return slot if slot <= LATEST else None

    def count(self, after: Micros, through: Micros, limit: int) -> int:
        return min(limit, len(self._slots(after, through)))

    def marks(self, after: Micros, through: Micros) -> Iterator[Marks]:
        # A step such as 1.5 s comes back to the same fraction of a second after `cycle`.
        cycle = lcm(self._step, SECOND)
        slots = self._slots(after, through)
        for slot in slots[: cycle // self._step]:
            yield slot, comb(0, (slots[-1] - slot) // SECOND + 1, cycle // SECOND)

    def _following(self, after: Micros) -> Micros:
        return after + self._step - (after - self._origin) % self._step

    def _slots(self, after: Micros, through: Micros) -> range:
        return range(self._following(after), min(through, LATEST) + 1, self._step)
