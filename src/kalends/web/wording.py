"""Values as the dashboard writes them: the templates' filters."""

import json
from collections.abc import Callable
from datetime import datetime, timedelta

from kalends.calendars import find_zone
from kalends.model.policies import CatchUp, EverySlot, Misfire, Skip

_UNITS = (("d", 86_400), ("h", 3_600), ("min", 60))


def local(instant: datetime, zone: str = "UTC") -> str:
    there = instant.astimezone(find_zone(zone))
    return f"{there:%a} {there.day} {there:%b %Y}, {time_of_day(there)} {there:%Z}"


def time_of_day(instant: datetime) -> str:
    return f"{instant:%H:%M:%S}" if instant.second else f"{instant:%H:%M}"


def duration(span: timedelta) -> str:
    """Rounded to its largest unit."""
    seconds = abs(span.total_seconds())
    for unit, size in _UNITS:
        if seconds >= size:
            return f"{round(seconds / size, 1 if seconds < 10 * size else None):g} {unit}"
    return f"{seconds:.2g} s" if seconds >= 1 or not seconds else f"{seconds * 1000:.0f} ms"


def relative(instant: datetime, now: datetime) -> str:
    """In the largest unit of which there are at least two."""
    if not (seconds := round(abs((instant - now).total_seconds()))):
        return "just now"
    unit, size = next((each for each in _UNITS if seconds >= 2 * each[1]), ("s", 1))
    gap = f"{round(seconds / size):,} {unit}"
    return f"in {gap}" if instant > now else f"{gap} ago"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def sentence(text: str) -> str:
    """An error's message, which begins in lower case, as a sentence."""
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?")) else ".")


def policy(misfire: Misfire) -> str:
    if isinstance(misfire, EverySlot):
        return "Run every missed slot"
    if isinstance(misfire, Skip):
        return f"Run the newest slot if it is within {duration(misfire.grace)}"
    if not isinstance(misfire, CatchUp):
        return "Run once for all missed slots"
    words = "Run missed slots"
    if misfire.max_age:
        words += f" up to {duration(misfire.max_age)} old"
    if misfire.max_occurrences:
        action = "halt" if misfire.overflow == "halt" else "skip the oldest"
        words += f"; over {misfire.max_occurrences:,}, {action}"
    return words


def as_json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


FILTERS: dict[str, Callable[..., str]] = {
    "local": local,
    "duration": duration,
    "relative": relative,
    "counted": counted,
    "sentence": sentence,
    "policy": policy,
    "as_json": as_json,
}
