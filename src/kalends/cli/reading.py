"""JSON and calendars as they are typed in an option or a file."""

import json
from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import Any, NoReturn

from kalends.calendars import Calendar, as_calendar, calendar_from_json, parse_calendar
from kalends.errors import InvalidInput


def read_json(text: str) -> Any:
    """Strict JSON: a repeated name would otherwise lose one of its values in silence."""
    try:
        return json.loads(text, object_pairs_hook=_unique, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"not valid JSON: {error}") from None


def json_or_text(text: str) -> Any:
    """A table or a list must be sound JSON; anything else that is not JSON is text."""
    try:
        return read_json(text)
    except InvalidInput as error:
        if text.lstrip().startswith(("{", "[")):
            raise InvalidInput(f"{text!r:.60} is {error}") from None
        return text


def read_arguments(pairs: Sequence[str]) -> dict[str, Any]:
    """The values of --arg NAME=VALUE."""
    for pair in pairs:
        if "=" not in pair[1:]:
            raise InvalidInput(f"--arg {pair!r:.60} needs a name and a value, such as account=7")
    parts = (pair.partition("=") for pair in pairs)
    return _unique([(name, json_or_text(value)) for name, _, value in parts])


def read_calendar(texts: Sequence[str], dtstart: date | None = None) -> Calendar:
    """The union of cron lines, recurrences, and calendars in their JSON form."""
    calendars = [
        calendar_from_json(json_or_text(text))
        if text.lstrip().startswith(("{", "["))
        else parse_calendar(text, dtstart=dtstart)
        for text in texts
    ]
    return calendars[0] if len(calendars) == 1 else as_calendar(calendars)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise InvalidInput(f"{name!r:.60} is given twice")
    return table


def _refuse_constant(name: str) -> NoReturn:
    raise InvalidInput(f"{name} is not a number")
