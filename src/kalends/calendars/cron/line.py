"""What a whole cron line means."""

from kalends.calendars.cron.fields import (
    ANY,
    DAY,
    HOUR,
    MINUTE,
    MONTH,
    SECOND,
    WEEKDAY,
    Dial,
    Field,
    parse_field,
)
from kalends.calendars.engine.days import ever, matching, nearest_weekdays, nth_weekdays
from kalends.calendars.engine.pattern import Pattern, clock_product
from kalends.calendars.engine.years import Shape
from kalends.calendars.engine.zoned import ChangeRule
from kalends.errors import InvalidInput

_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
    "@every_minute": "* * * * *",
    "@every_second": "* * * * * *",
}


class CronLine:
    def __init__(self, text: str) -> None:
        text = " ".join(text.split())
        if not text.isascii():
            odd = next(character for character in text if not character.isascii())
            raise InvalidInput(f"cron line {text!r:.80} holds {odd!r}, which is not ASCII")
        self.text = text.lower() if text.startswith("@") else text.upper()
        second, minute, hour, day, month, weekday = self._six_fields()
        self.seconds = self._field(SECOND, second).values
        self.minutes = self._field(MINUTE, minute).values
        self.hours = self._field(HOUR, hour).values
        self.days = self._field(DAY, day)
        self.months = self._field(MONTH, month).values
        self.weekdays = self._field(WEEKDAY, weekday)
        self.either_day = not day.startswith(ANY) and not weekday.startswith(ANY)
        self.change_rule = ChangeRule(
            in_gap="drop" if hour in ANY else "at_end",
            both_passes=minute.startswith(ANY) or hour.startswith(ANY),
        )
        if not ever(self._days_in):
            raise InvalidInput(
                f"cron line {self.text!r:.80} would never match: no date fits its "
                f"day-of-month {day!r:.40}, month {month!r:.40} and day-of-week {weekday!r:.40}"
            )
        times = clock_product(self.hours, self.minutes, self.seconds)
        self.pattern = Pattern.uniform(lambda year: self._days_in(year.shape), times)

    def _days_in(self, shape: Shape) -> int:
        by_date = nearest_weekdays(shape, self.days.nearest_weekdays)
        if self.days.values:
            by_date |= matching(shape, (), self.days.values)
        by_weekday = nth_weekdays(shape, self.weekdays.nth_weekdays)
        if self.weekdays.values:
            by_weekday |= matching(shape, (), (), self.weekdays.values)
        chosen = by_date | by_weekday if self.either_day else by_date & by_weekday
        return chosen & matching(shape, self.months)

    def _six_fields(self) -> list[str]:
        if self.text.startswith("@") and self.text not in _MACROS:
            raise InvalidInput(
                f"unknown cron macro {self.text!r:.40}: use one of {', '.join(_MACROS)}, "
                "or Every(...) for an interval"
            )
        if self.text.startswith(("TZ=", "CRON_TZ=")):
            raise InvalidInput(
                f"cron line {self.text!r:.80} names a zone: leave that out, and pass it as the zone"
            )
        fields = _MACROS.get(self.text, self.text).split()
        if len(fields) not in (5, 6):
            raise InvalidInput(
                f"cron line {self.text!r:.80} has {len(fields)} fields; it needs five "
                "(minute, hour, day-of-month, month, day-of-week), or six with seconds first"
            )
        return fields if len(fields) == 6 else ["0", *fields]

    def _field(self, dial: Dial, text: str) -> Field:
        try:
            return parse_field(dial, text)
        except InvalidInput as error:
            raise InvalidInput(
                f"cron line {self.text!r:.80} has a bad {dial.name} field {text!r:.40}: {error}"
            ) from None
