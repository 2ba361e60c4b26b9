"""What to do about a backlog, about a failure, and about old records."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal, TypeAlias

from kalends.errors import InvalidInput
from kalends.instants import Micros, duration, to_timedelta
from kalends.limits import check_count

Overlap: TypeAlias = Literal["skip", "allow", "wait"]


def check_choice(value: object, what: str, *choices: object) -> None:
    if value not in choices:
        listed = ", ".join(map(repr, choices))
        raise InvalidInput(f"{what} must be one of {listed}, not {value!r:.60}")


def keep_duration(owner: object, name: str, *, least: Micros = 1) -> None:
    """Check an optional duration in a frozen dataclass, and keep it as a timedelta."""
    if (value := getattr(owner, name)) is not None:
        object.__setattr__(owner, name, to_timedelta(duration(value, name, least=least)))


@dataclass(frozen=True)
class FireOnce:
    """One run, for the oldest owed slot, stands for the whole backlog."""


@dataclass(frozen=True)
class Skip:
    """Run the newest slot if it is within `grace`, and log the others."""

    grace: timedelta = timedelta(minutes=1)

    def __post_init__(self) -> None:
        duration(self.grace, "grace", least=0)
        keep_duration(self, "grace", least=0)


@dataclass(frozen=True)
class CatchUp:
    """A run for each slot, oldest first, within caps. None lifts a cap."""

    max_occurrences: int | None
    max_age: timedelta | None
    overflow: Literal["halt", "skip_oldest"] = field(default="halt", kw_only=True)
    max_pending: int = field(default=1, kw_only=True)

    def __post_init__(self) -> None:
        if self.max_occurrences is not None:
            check_count(self.max_occurrences, "max_occurrences")
        keep_duration(self, "max_age")
        check_choice(self.overflow, "overflow", "halt", "skip_oldest")
        check_count(self.max_pending, "max_pending")


class EverySlot(CatchUp):
    """A run for each slot: never drops, coalesces or halts."""

    def __init__(self, max_pending: int = 1) -> None:
        super().__init__(None, None, max_pending=max_pending)

    def __repr__(self) -> str:
        return f"EverySlot(max_pending={self.max_pending})"


Misfire: TypeAlias = FireOnce | Skip | CatchUp


@dataclass(frozen=True)
class Backoff:
    """A delay that doubles with each failure in a row, from `first` up to `cap`."""

    first: timedelta = timedelta(seconds=5)
    cap: timedelta = timedelta(hours=1)

    def __post_init__(self) -> None:
        first, cap = duration(self.first, "first", least=0), duration(self.cap, "cap", least=0)
        if cap < first:
            raise InvalidInput(f"a backoff's cap, {self.cap}, is below its first, {self.first}")
        keep_duration(self, "first", least=0)
        keep_duration(self, "cap", least=0)

    @classmethod
    def of(cls, value: "BackoffLike") -> "Backoff":
        """A Backoff, from itself, from a (first, cap) pair, or from just the first delay."""
        if isinstance(value, Backoff):
            return value
        lengths = value if isinstance(value, tuple | list) and len(value) == 2 else [value]
        first, *cap = (to_timedelta(duration(each, "backoff", least=0)) for each in lengths)
        return cls(first, cap[0] if cap else max(first, cls.cap))

    def after(self, failures: int) -> Micros:
        first, cap = duration(self.first, "first", least=0), duration(self.cap, "cap", least=0)
        return min(cap, first << min(failures - 1, 62))


BackoffLike: TypeAlias = Backoff | timedelta | float | tuple[timedelta | float, timedelta | float]


@dataclass(frozen=True)
class Retention:
    """How long ended runs and the log are kept. None keeps them for ever."""

    runs: timedelta | None = timedelta(days=30)
    log: timedelta | None = timedelta(days=90)

    def __post_init__(self) -> None:
        keep_duration(self, "runs", least=0)
        keep_duration(self, "log", least=0)
