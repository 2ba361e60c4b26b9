"""The phrases from which calendars build their sentences."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from itertools import groupby

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_MOST_LISTED = 12


def sentence(*phrases: str) -> str:
    text = " ".join(phrase for phrase in phrases if phrase).replace(" ,", ",")
    return text[0].upper() + text[1:]


def mid_sentence(text: str) -> str:
    return text[0].lower() + text[1:]


def listing(words: Iterable[str], conjunction: str = "and") -> str:
    *most, last = words
    if len(most) > _MOST_LISTED:
        most, last = most[:_MOST_LISTED], f"{len(most) - _MOST_LISTED + 1:,} more"
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def runs(numbers: Sequence[int], name: Callable[[int], str] = str) -> str:
    """A listing in which three or more in a row become "Monday to Friday"."""
    words = []
    for _, group in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        names = [name(number) for _, number in group]
        words += [f"{names[0]} to {names[-1]}"] if len(names) > 2 else names
    return listing(words)


def quantity(number: float, unit: str) -> str:
    return f"{number:,} {unit}{'' if number == 1 else 's'}"


def every(number: float, unit: str) -> str:
    return f"every {unit if number == 1 else quantity(number, unit)}"


def ordinal(number: int) -> str:
    """1 is "1st", -1 is "last" and -2 is "2nd to last"."""
    if number < 0:
        return "last" if number == -1 else f"{ordinal(-number)} to last"
    suffixes = {} if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}
    return f"{number}{suffixes.get(number % 10, 'th')}"


def positions(numbers: Sequence[int]) -> str:
    """Such as "the 1st, 15th and last"."""
    from_end = [ordinal(number) for number in numbers if number < 0]
    from_start = [number for number in numbers if number > 0]
    if from_end:
        return f"the {listing([*map(ordinal, from_start), *from_end])}"
    return f"the {runs(from_start, ordinal)}"


def month_days(days: Sequence[int]) -> str:
    return positions(days) + (" day" if min(days) < 0 else "")


def weekday_names(weekdays: Sequence[int]) -> str:
    return runs(weekdays, WEEKDAYS.__getitem__)


def weekday_choice(weekdays: Sequence[int], nth: Sequence[tuple[int, int]], period: str) -> str:
    """Such as "Monday and the last Friday of the month"."""
    phrases = [weekday_names(weekdays)] if weekdays else []
    if nth:
        names = listing(f"the {ordinal(position)} {WEEKDAYS[day]}" for position, day in nth)
        phrases.append(f"{names} of the {period}")
    return listing(phrases)


def on_days(months: Sequence[int], days: Sequence[int], weekdays: Sequence[int]) -> str:
    """The filters that are not empty, such as "on the 13th if it falls on Friday in May"."""
    phrases = []
    if days:
        phrases.append(f"on {month_days(days)}")
    if weekdays:
        phrases.append(("if it falls on " if days else "on ") + weekday_names(weekdays))
    if months:
        phrases.append("of" if days and not weekdays else "in")
        phrases.append(runs(months, lambda month: MONTHS[month - 1]))
    return " ".join(phrases)


def clock(second: int) -> str:
    text = f"{second // 3600:02}:{second // 60 % 60:02}"
    return f"{text}:{second % 60:02}" if second % 60 else text


def long_date(day: date) -> str:
    return f"{day.day} {MONTHS[day.month - 1]} {day.year}"


def date_and_time(moment: datetime) -> str:
    return f"{long_date(moment)} {clock(moment.hour * 3600 + moment.minute * 60 + moment.second)}"


def utc_time(instant: datetime) -> str:
    return f"{date_and_time(instant)} UTC"


def at_times(seconds: Iterable[int]) -> str:
    return f"at {listing(map(clock, seconds))}"


def at_clock_fields(hours: Sequence[int], minutes: Sequence[int], seconds: Sequence[int]) -> str:
    """Every combination of the three, such as "every 15 minutes during hours 9 to 17"."""
    if len(hours) * len(minutes) * len(seconds) <= 4:
        return at_times(h * 3600 + m * 60 + s for h in hours for m in minutes for s in seconds)
    if len(minutes) == len(seconds) == 1 and not _even_step(hours, 24):
        if hours[-1] - hours[0] >= len(hours):
            return at_times(h * 3600 + minutes[0] * 60 + seconds[0] for h in hours)
        first, last = (h * 3600 + minutes[0] * 60 + seconds[0] for h in (hours[0], hours[-1]))
        return f"every hour from {clock(first)} to {clock(last)}"
    fields = [(seconds, 60, "second"), (minutes, 60, "minute"), (hours, 24, "hour")]
    while list(fields[0][0]) == [0] and len(fields) > 1:
        del fields[0]
    phrases: list[str] = []
    for numbers, size, unit in fields:
        step = _even_step(numbers, size)
        if not phrases:
            phrases.append(every(step, unit) if step else f"at {numbered(numbers, unit)}")
        elif step != 1:
            some = f"every {ordinal(step)} {unit}" if step else numbered(numbers, unit)
            phrases.append(f"{'of' if step else 'during'} {some}")
        elif len(phrases) == 1 and phrases[0].startswith("at"):
            phrases.append(f"of every {unit}")
    return " ".join(phrases)


def numbered(numbers: Sequence[int], unit: str) -> str:
    return f"{unit}{'s' if len(numbers) > 1 else ''} {runs(numbers)}"


def _even_step(numbers: Sequence[int], size: int) -> int | None:
    """The step, if the numbers begin at 0 and divide the dial evenly."""
    step, left_over = divmod(size, len(numbers))
    even = len(numbers) > 1 and not left_over and list(numbers) == list(range(0, size, step))
    return step if even else None
