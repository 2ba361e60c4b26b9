"""A wall-clock time in a zone, for a one-time run."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from kalends.calendars import find_zone
from kalends.errors import InvalidInput
from kalends.instants import to_datetime, to_micros
from kalends.model.policies import check_choice


@dataclass(frozen=True, init=False)
class LocalTime:
    """`LocalTime("2026-10-25T02:30", "Europe/Berlin", ambiguous="later")`."""

    time: str
    zone: str
    ambiguous: Literal["earlier", "later"] | None
    instant: datetime = field(repr=False, compare=False)

    def __init__(
        self,
        time: str | datetime,
        zone: str,
        ambiguous: Literal["earlier", "later"] | None = None,
    ) -> None:
        typed = time.isoformat() if isinstance(time, datetime) else time
        check_choice(ambiguous, "ambiguous", None, "earlier", "later")
        instant = _resolve(typed, zone, ambiguous)
        self.__dict__.update(time=typed, zone=zone, ambiguous=ambiguous, instant=instant)

    def __str__(self) -> str:
        return f"{self.time} {self.zone}"

    def to_text(self) -> str:
        return json.dumps([self.time, self.zone, self.ambiguous, to_micros(self.instant)])

    @classmethod
    def from_text(cls, text: str) -> "LocalTime":
        # Not resolved again: the zone's rules may have changed since.
        time, zone, ambiguous, at = json.loads(text)
        local = object.__new__(cls)
        local.__dict__.update(time=time, zone=zone, ambiguous=ambiguous, instant=to_datetime(at))
        return local


def _resolve(typed: str, zone_name: str, ambiguous: str | None) -> datetime:
    zone = find_zone(zone_name)
    try:
        wall = datetime.fromisoformat(typed)
    except (TypeError, ValueError):
        raise InvalidInput(f"{typed!r:.60} is not a local time like '2026-10-25T02:30'") from None
    if wall.tzinfo is not None:
        raise InvalidInput(f"the local time {typed} has an offset: drop it, or pass it as at=")
    earlier, later = (
        to_datetime(to_micros(wall.replace(tzinfo=zone, fold=fold))) for fold in (0, 1)
    )
    if earlier > later:
        raise InvalidInput(
            f"{typed} does not exist in {zone.key}, where the clocks skip it: "
            f"choose another time, such as {earlier.astimezone(zone):%H:%M}"
        )
    if earlier < later and ambiguous is None:
        raise InvalidInput(
            f"{typed} happens twice in {zone.key}: pass ambiguous='earlier' or 'later'"
        )
    return (later if ambiguous == "later" else earlier).astimezone(UTC)
