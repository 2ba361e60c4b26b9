"""Reading holidays from iCalendar and CSV files."""

import fnmatch
import os
import re
from datetime import date, timedelta

from kalends.calendars.holiday_files.ics import read_ics
from kalends.calendars.holiday_files.table import read_table
from kalends.errors import InvalidInput
from kalends.limits import HOLIDAY_FILE_BYTES, check_text, storable

MOST_DAYS = 500_000


def read_holiday_file(
    path: str | os.PathLike[str], *, match: str | None = None, day_first: bool | None = None
) -> dict[date, str]:
    """Every day in the file, in order, with its label. Any fault refuses the whole file.

    `match` keeps the labels that fit a regular expression, in any letter case. `day_first`
    settles dates such as 01/02/2027.
    """
    wanted = _compile(match)
    labels: dict[date, dict[str, None]] = {}
    total = 0
    try:
        text = _read_text(path)
        is_ics = text.lstrip()[:15].upper() == "BEGIN:VCALENDAR"
        for first, length, label in read_ics(text) if is_ics else read_table(text, day_first):
            total += length
            if total > MOST_DAYS:
                raise InvalidInput(f"it holds too many days; the limit is {MOST_DAYS:,}")
            label = storable(" ".join(label.split()))
            if wanted.search(label):
                for step in range(length):
                    labels.setdefault(first + timedelta(step), {})[label] = None
        if not labels:
            raise InvalidInput(
                f"no label fits match={match!r}" if total else "it holds no holidays"
            )
    except InvalidInput as error:
        raise InvalidInput(f"cannot load {os.fspath(path)}: {error}") from None
    return {day: storable("; ".join(filter(None, labels[day]))) for day in sorted(labels)}


def _compile(match: str | None) -> re.Pattern[str]:
    pattern = "" if match is None else check_text(match, "match")
    # No regular expression starts with a star, so such a pattern can only be a shell's.
    if pattern.startswith("*"):
        pattern = "^" + fnmatch.translate(pattern)
    try:
        return re.compile(pattern, re.IGNORECASE)
    except re.error as error:
        raise InvalidInput(f"match={match!r:.80} is not a regular expression: {error}") from None


def _read_text(path: str | os.PathLike[str]) -> str:
    try:
        with open(path, "rb") as file:
            content = file.read(HOLIDAY_FILE_BYTES + 1)
    except OSError as error:
        raise InvalidInput(error.strerror) from None
    if len(content) > HOLIDAY_FILE_BYTES:
        raise InvalidInput(f"it is too large; the limit is {HOLIDAY_FILE_BYTES // 1_000_000} MB")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"line {line} is not UTF-8 text: save it as CSV UTF-8 or .ics") from None
