"""Instants and durations as whole microseconds, the form in which all inner layers hold time."""

from datetime import UTC, datetime, timedelta
from typing import TypeAlias

from kalends.errors import InvalidInput

Micros: TypeAlias = int

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)

# A year inside what datetime can hold, so that any instant has a local time in every zone.
EARLIEST: Micros = (datetime(2, 1, 1, tzinfo=UTC) - EPOCH) // _TICK
LATEST: Micros = (datetime(9999, 1, 1, tzinfo=UTC) - EPOCH) // _TICK
LONGEST = timedelta(days=365_000)


def to_micros(instant: datetime, what: str = "the instant") -> Micros:
    """Check a caller's instant and convert it."""
    if not isinstance(instant, datetime):
        raise InvalidInput(f"{what} must be an aware datetime, not {instant!r}")
    if instant.utcoffset() is None:
        raise InvalidInput(
            f"{what} {instant.isoformat()} is naive: give it a zone, such as tzinfo=UTC"
        )
    micros = (instant - EPOCH) // _TICK
    if not EARLIEST <= micros <= LATEST:
        raise InvalidInput(f"{what} {instant.isoformat()} is outside the years 2 to 9998")
    return micros


def to_datetime(micros: Micros) -> datetime:
    return EPOCH + _TICK * micros


def maybe_datetime(micros: Micros | None) -> datetime | None:
    return None if micros is None else EPOCH + _TICK * micros


def duration(length: timedelta | float, what: str, *, least: Micros | None = 1) -> Micros:
    """Check a caller's duration, a timedelta or a number of seconds, and convert it."""
    if isinstance(length, bool) or not isinstance(length, timedelta | int | float):
        raise InvalidInput(f"{what} must be a timedelta or a number of seconds, not {length!r}")
    seconds = length.total_seconds() if isinstance(length, timedelta) else length
    if not abs(seconds) <= LONGEST.total_seconds():
        raise InvalidInput(f"{what} must be within {LONGEST.days:,} days, not {length}")
    micros = length // _TICK if isinstance(length, timedelta) else round(length * SECOND)
    if least is not None and micros < least:
        bound = {0: "zero or more", 1: "positive"}.get(least, f"at least {least / SECOND:g} s")
        raise InvalidInput(f"{what} must be {bound}, not {length}")
    return micros


def to_timedelta(micros: Micros) -> timedelta:
    return _TICK * micros
