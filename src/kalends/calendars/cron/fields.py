"""The syntax of one cron field."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from kalends.calendars.arguments import MONTH_NUMBERS, WEEKDAY_NUMBERS
from kalends.calendars.engine.days import Numbers
from kalends.errors import InvalidInput

ANY = ("*", "?")


class Dial:
    """The values that a field can take. After `size` of them it wraps."""

    def __init__(
        self, name: str, low: int, high: int, size: int, names: Mapping[str, int] | None = None
    ) -> None:
        self.name, self.low, self.high, self.size = name, low, high, size
        self._names = names or {}

    def expand(self, item: str) -> list[int]:
        """The values of `*`, `a`, `a-b`, or any of them followed by `/step`."""
        span, slash, step = item.partition("/")
        if span in ANY:
            first, last = self.low, self.high
        else:
            start, dash, end = span.partition("-")
            first = self.value(start)
            last = self.value(end) if dash else self.high if slash else first
        if last < first:
            last += self.size
        stride = _number(step, 1, 9999, "a step") if slash else 1
        return [(n - self.low) % self.size + self.low for n in range(first, last + 1, stride)]

    def value(self, text: str) -> int:
        if text.lower() in self._names:
            return self._names[text.lower()]
        return _number(
            text, self.low, self.high, "a name or a number" if self._names else "a number"
        )


SECOND = Dial("second", 0, 59, 60)
MINUTE = Dial("minute", 0, 59, 60)
HOUR = Dial("hour", 0, 23, 24)
DAY = Dial("day-of-month", 1, 31, 31)
MONTH = Dial("month", 1, 12, 12, MONTH_NUMBERS)
WEEKDAY = Dial("day-of-week", 0, 7, 7, {name: (n + 1) % 7 for name, n in WEEKDAY_NUMBERS.items()})


class Field(NamedTuple):
    """What a field chooses. Days count from the month's end if negative; weekday 0 is Monday."""

    values: Numbers
    nearest_weekdays: Numbers
    nth_weekdays: tuple[tuple[int, int], ...]


@lru_cache(maxsize=4096)
def parse_field(dial: Dial, text: str) -> Field:
    values: set[int] = set()
    nearest: set[int] = set()
    nth: set[tuple[int, int]] = set()
    for item in dict.fromkeys(text.split(",")):
        if dial is DAY and (found := re.fullmatch(r"L(?:-([^W]*))?(W)?", item)):
            back = 0 if found[1] is None else _number(found[1], 0, 30, "a number of days")
            (nearest if found[2] else values).add(-1 - back)
        elif dial is DAY and item.endswith("W"):
            nearest.add(dial.value(item[:-1]))
        elif dial is WEEKDAY and "#" in item:
            weekday, _, position = item.partition("#")
            nth.add((_number(position, 1, 5, "a position"), _from_monday(dial.value(weekday))))
        elif dial is WEEKDAY and (found := re.fullmatch("(.*)L|L(.+)", item)):
            nth.add((-1, _from_monday(dial.value(found[1] or found[2] or ""))))
        elif dial is WEEKDAY:
            values.update(map(_from_monday, dial.expand(item)))
        else:
            values.update(dial.expand(item))
    return Field(tuple(sorted(values)), tuple(sorted(nearest)), tuple(sorted(nth)))


def _from_monday(weekday: int) -> int:
    return (weekday - 1) % 7


def _number(text: str, low: int, high: int, what: str) -> int:
    if text.isdecimal() and len(text) <= 4 and low <= int(text) <= high:
        return int(text)
    found = f"found {text!r:.20}" if text else "found nothing"
    raise InvalidInput(f"expected {what} from {low} to {high}, but {found}")
