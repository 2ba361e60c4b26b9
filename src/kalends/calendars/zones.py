"""Time zones by name, with the same rules on every host."""

from datetime import date
from functools import cache
from io import BytesIO
from typing import Any
from zoneinfo import ZoneInfo

import tzdata  # type: ignore[import-untyped]

from kalends.calendars.engine.timeline import timeline_of
from kalends.calendars.engine.years import date_of, day_number
from kalends.errors import InvalidInput, did_you_mean
from kalends.instants import Micros

_found: dict[str, ZoneInfo] = {}


class _PackagedZone(ZoneInfo):
    """A zone read from `tzdata`. `ZoneInfo(name)` would prefer the host's rules."""

    def __reduce__(self) -> tuple[Any, ...]:
        return find_zone, (self.key,)

    def __repr__(self) -> str:
        return f"ZoneInfo({self.key!r})"


def find_zone(name: str | ZoneInfo) -> ZoneInfo:
    """The zone with this IANA or Windows name, in any letter case."""
    if isinstance(name, ZoneInfo):
        name = name.key
    if not isinstance(name, str):
        raise InvalidInput(f"zone must be a name such as 'Europe/Berlin', not {name!r:.80}")
    if zone := _found.get(name):
        return zone
    key = _iana_name(name)
    if key not in _found:
        rules = BytesIO(_packaged(f"zoneinfo/{key}"))
        _found.setdefault(key, _PackagedZone.from_file(rules, key=key))
    return _found[key]


def zone_of_tzid(tzid: str) -> ZoneInfo:
    """An iCalendar TZID may have its maker's prefix: /mozilla.org/20070129_1/Europe/Berlin."""
    if tzid.startswith("/"):
        endings = ("/".join(tzid.split("/")[-parts:]) for parts in (3, 2, 1))
        tzid = next((name for name in endings if name.lower() in _iana_names()), tzid)
    return find_zone(tzid)


def zone_names() -> list[str]:
    """Every IANA name, sorted."""
    return sorted(_iana_names().values())


def zone_rules_version() -> str:
    """The release of the zone database in use, such as "2026a"."""
    return str(tzdata.IANA_VERSION)


def day_start(day: date, zone: ZoneInfo) -> Micros:
    """The first instant of a local day. For a day that the zone skipped, that of the next."""
    return timeline_of(zone).day_start(day_number(day))


def local_day(instant: Micros, zone: ZoneInfo) -> date:
    """The latest local day to have started by this instant."""
    return date_of(timeline_of(zone).day_at(instant))


def _iana_name(name: str) -> str:
    folded = name.strip().lower()
    if key := _iana_names().get(folded) or _windows_names().get(folded):
        return key
    cities = {key.rpartition("/")[2]: spelling for key, spelling in _iana_names().items()}
    city = cities.get(folded.rpartition("/")[2].replace(" ", "_"))
    hint = f"; did you mean {city!r}?" if city else did_you_mean(name[:80], zone_names())
    raise InvalidInput(
        f"unknown zone {name!r:.80}{hint or ': use an IANA name, such as Europe/Berlin'}"
    )


@cache
def _iana_names() -> dict[str, str]:
    return {name.lower(): name for name in _packaged("zones").decode().split()}


@cache
def _windows_names() -> dict[str, str]:
    from tzlocal.windows_tz import win_tz

    return {name.lower(): key for name, key in win_tz.items()}


def _packaged(path: str) -> bytes:
    from pkgutil import get_data

    content = get_data("tzdata", path)
    assert content is not None
    return content
