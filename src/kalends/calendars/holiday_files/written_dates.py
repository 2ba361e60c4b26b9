"""Dates as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date, timedelta
from typing import NamedTuple

from kalends.calendars.arguments import MONTH_NUMBERS, WEEKDAY_NUMBERS
from kalends.errors import InvalidInput

_MONTHS = MONTH_NUMBERS | {"sept": 9}
_FILLER = {*WEEKDAY_NUMBERS, "tues", "thur", "thurs", "st", "nd", "rd", "th", "of", *"年月日"}
_LONGEST = 60
# A time that carries a zone is accepted only at midnight. At another hour, the date that it
# stands for depends on where it was written.
_TIME = re.compile(
    r"(?:t|,? )(?:00:00(?::00(?:\.0+)?)? ?(?:z|utc|[+-]\d\d(?::?\d\d)?)"
    r"|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?)$"
)
_MISTYPED = re.compile(r"\d+[-/.]\w+([-/.]|$)|\d\d?\.? \w+,? \d|\d{5}")


class WrittenDate(NamedTuple):
    """The date if the day comes first, and if the month does. None where that gives no date."""

    day_first: date | None
    month_first: date | None


def recognise(text: str) -> WrittenDate | None:
    """None if the text does not have the form of a date."""
    if len(text) > _LONGEST:
        return None
    text = _TIME.sub("", unicodedata.normalize("NFKC", text).lower())
    if compact := re.fullmatch(r"((?:19|20|21)\d\d)(\d\d)(\d\d)", text):
        text = "-".join(compact.groups())
    words = [word for word in re.findall(r"\d+|[^\W\d]+|:", text) if word not in _FILLER]
    numbers = [word for word in words if word.isdecimal()]
    named = [_MONTHS[word] for word in words if word in _MONTHS]
    if len(words) != 3 or len(numbers) + len(named) != 3 or len(named) > 1:
        return None
    year_first = len(numbers[0]) == 4
    year = numbers.pop(0 if year_first else -1)
    if len(year) not in (2, 4) or any(len(number) > 2 for number in numbers):
        return None
    left, right = *named, *map(int, numbers)
    month_first = _date(year, month=left, day=right)
    if named or year_first:
        return WrittenDate(month_first, month_first)
    return WrittenDate(_date(year, month=right, day=left), month_first)


def resembles_date(text: str) -> bool:
    """Also true of a mistyped date, which must be reported and not passed over as a note."""
    text = text[:_LONGEST].lower()
    words = re.findall(r"\d+|[a-z]+", text)
    has_day = any(word.isdecimal() and len(word) <= 2 for word in words)
    lacks_year = len(words) <= 4 and has_day and any(word in _MONTHS for word in words)
    return bool(lacks_year or recognise(text) or _MISTYPED.match(text))


def from_serial(text: str) -> date | None:
    """The date that a spreadsheet means by a number such as 46388, from 1982 to 2119."""
    found = re.fullmatch(r"([3-7]\d{4})(?:[.,]0+)?", text)
    return date(1899, 12, 30) + timedelta(int(found[1])) if found else None


def settle(cells: Iterable[tuple[int, str]], day_first: bool | None) -> dict[str, date]:
    """Read all of a file's dates, given with their lines, in one order of day and month."""
    readings = {}
    evidence = {} if day_first is None else {bool(day_first): f"day_first={day_first}"}
    doubt = None
    for line, text in cells:
        written = recognise(text)
        where = f"{text!r:.60} on line {line}"
        if written is None or not any(written):
            raise InvalidInput(f"{where} is not a date: write it as 2027-12-24, or remove the row")
        if not all(written):
            evidence.setdefault(written.day_first is not None, where)
        elif written.day_first != written.month_first:
            doubt = doubt or where
        readings[text] = written
    if len(evidence) == 2:
        raise InvalidInput(
            f"{evidence[True]} puts the day first, but {evidence[False]} puts the month first"
        )
    if doubt and not evidence:
        raise InvalidInput(
            f"{doubt} could have its day or its month first: pass day_first=True or day_first=False"
        )
    chosen = {text: written[0 if True in evidence else 1] for text, written in readings.items()}
    return {text: day for text, day in chosen.items() if day}


def _date(year: str, *, month: int, day: int) -> date | None:
    # Two digits mean 1969 to 2068, as they do to strptime.
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        return date(century + int(year), month, day)
    except ValueError:
        return None
